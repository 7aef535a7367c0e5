"""tracer's own files, which a wheel carries inside the package and a checkout keeps elsewhere."""

import sys
from pathlib import Path

from tracer.errors import TracerError

_PACKAGE = Path(__file__).parents[1]


def bundled(path: str) -> Path:
    for folder in (_PACKAGE, _PACKAGE.parent):
        if (folder / path).exists():
            return folder / path
    raise TracerError(f"tracer's own file {path} is missing", "install tracer again, with `pip install .`")


def built_library(name: str) -> Path:
    # An editable install keeps the sources in the checkout and the libraries in site-packages.
    folders = [_PACKAGE / "recorder", *(Path(root, "tracer", "recorder") for root in sys.path)]
    for folder in folders:
        if (folder / name).is_file():
            return (folder / name).absolute()
    raise TracerError(
        f"{name} is missing from {folders[0]}", "install tracer with pip, which builds the library"
    )
