"""GPU memory as analysis sees it: the session's snapshot, topped up from a live target if there is one."""

import enum
from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field

PAGE_SIZE = 4096


class Space(Struct, frozen=True, omit_defaults=True):
    """An address space. Local addresses are those that LDL and STL use, as in R1."""

    kind: Literal["global", "constant", "shared", "local"]
    bank: int = 0  # constant
    grid: int = 0  # constant: bank 0 holds one grid's arguments
    warp: int = 0  # shared and local: index into Stop.warps
    lane: int = 0  # local


GLOBAL = Space("global")


class Absent(enum.Enum):
    """Why bytes cannot be given. Only UNMAPPED says anything about the program."""

    UNMAPPED = "not mapped on the GPU"
    NOT_CAPTURED = "not captured"


class Segment(Struct, omit_defaults=True):
    space: Space
    address: int
    data: bytes


class Snapshot(Struct, omit_defaults=True):
    """Global segments are whole aligned pages; the other spaces have one segment for each run of bytes."""

    segments: list[Segment] = field(default_factory=list)
    unmapped_pages: list[int] = field(default_factory=list)  # global pages that a live GPU refused


PageReader = Callable[[int], "bytes | Absent"]


class Memory:
    """Reads a snapshot. Global pages that it lacks come from `read_page` and join it."""

    def __init__(self, snapshot: Snapshot, read_page: PageReader | None = None) -> None:
        self._snapshot = snapshot
        self._read_page = read_page
        self.kept: dict[int, PageReader] = {}  # memory as a rerun kept it, by the launch that came next
        self._pages: dict[int, bytes | Absent] = dict.fromkeys(snapshot.unmapped_pages, Absent.UNMAPPED)
        self._runs: dict[Space, list[Segment]] = {}
        for segment in snapshot.segments:
            if segment.space == GLOBAL:
                self._pages[segment.address] = segment.data
            else:
                self._runs.setdefault(segment.space, []).append(segment)

    def before(self, launch: int, snapshot: Snapshot) -> "Memory":
        """Global memory as it was then. The pages that are read join `snapshot`."""
        earlier = Memory(snapshot, self.kept.get(launch, self.page))
        earlier._runs = self._runs
        return earlier

    def read(self, space: Space, address: int, size: int) -> bytes | Absent:
        if space.kind == "global":
            return self._read_global(address, size)
        for run in self._runs.get(space, ()):
            start = address - run.address
            if start >= 0 and start + size <= len(run.data):
                return run.data[start : start + size]
        return Absent.NOT_CAPTURED

    def page(self, address: int) -> bytes | Absent:
        """The global page that starts at `address`."""
        page = self._pages.get(address)
        if page is None:
            page = self._read_page(address) if self._read_page else Absent.NOT_CAPTURED
            self._pages[address] = page
            if isinstance(page, bytes):
                self._snapshot.segments.append(Segment(GLOBAL, address, page))
            elif page is Absent.UNMAPPED:
                self._snapshot.unmapped_pages.append(address)
        return page

    def _read_global(self, address: int, size: int) -> bytes | Absent:
        first = address - address % PAGE_SIZE
        pages = []
        for start in range(first, address + size, PAGE_SIZE):
            page = self.page(start)
            if isinstance(page, Absent):
                return page
            pages.append(page)
        return b"".join(pages)[address - first : address - first + size]
