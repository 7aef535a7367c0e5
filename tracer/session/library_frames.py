"""The line of an installed Python package that says what a call was for."""

import re
from itertools import takewhile

from tracer.session.places import Frame, Stack, is_generated, is_users

# These only pass a call on, or spell the operator's name again.
_PLUMBING = re.compile(
    r"^<|/lib/python3\.\d+t?/(?!(site|dist)-packages/)|/tracer_guest/"
    r"|/torch/(_|amp/|autograd/|cuda/|utils/_|functional\.|nn/functional\.)"
    r"|/torch/nn/modules/(module|container|sparse|loss|linear)\."
    r"|/(triton|numba\w*|cupy|jax|jaxlib|pycuda|cuda)/"
)


def library_frame(stack: Stack) -> Frame | None:
    """The innermost one that the user's code called."""
    called = takewhile(lambda f: not is_users(f.file), (f for f in stack if f.language == "python"))
    written = (frame for frame in called if frame.file and not is_generated(frame.file))
    return next((frame for frame in written if not _PLUMBING.search(frame.file or "")), None)
