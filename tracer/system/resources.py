"""Files from the top of the repository, which a wheel carries inside the package."""

from pathlib import Path

from tracer.errors import TracerError

_PACKAGE = Path(__file__).parents[1]


def bundled(path: str) -> Path:
    for folder in (_PACKAGE, _PACKAGE.parent):
        if (folder / path).exists():
            return folder / path
    raise TracerError(f"tracer's own file {path} is missing", "install tracer again, with `pip install .`")
