"""Files from the top of the repository, which a wheel carries inside the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def bundled(path: str) -> Path:
    return _PACKAGE / path if (_PACKAGE / path).exists() else _PACKAGE.parent / path
