"""Disassembles the launched kernels ahead of the check, and hands them over in files."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from pathlib import Path

import msgspec

from tracer.capture.checking.images import is_ptx, module_of
from tracer.recorder.feed import Entry
from tracer.session.code import Code
from tracer.session.memory import Snapshot
from tracer.system import toolchain

_MOST_AT_ONCE = 4
# Most of nvdisasm's time goes into starting, so a small image is read whole at its first launch.
_WHOLE_IMAGE_BYTES = 160 << 10

Key = tuple[str, str | None]
"""An image's name, and one of its kernels or None for all."""


class Listing(msgspec.Struct):
    keys: list[Key]
    code: Code | None = None
    banks: dict[str, Snapshot] = {}
    missing_tool: str | None = None


def key_of(entry: Entry) -> Key:
    if entry.image is None or not entry.image.exists():
        return "", None
    return entry.image.name, None if entry.image.stat().st_size <= _WHOLE_IMAGE_BYTES else entry.kernel


class Inbox:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: set[Path] = set()

    def fresh(self) -> Iterator[Listing]:
        for path in sorted(set(self._folder.glob("*.listing")) - self._taken):
            self._taken.add(path)
            yield msgspec.msgpack.decode(path.read_bytes(), type=Listing)


class Lister:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen: set[tuple[Path | None, str]] = set()
        self._asked: set[Key] = set()
        self._waiting: dict[tuple[str, int], list[Key]] = defaultdict(list)  # by image and architecture
        self._running: list[Future[None]] = []
        self._pool = ThreadPoolExecutor(_MOST_AT_ONCE)
        self._numbers = count()
        self._compiling: dict[Path, threading.Lock] = defaultdict(threading.Lock)

    def __bool__(self) -> bool:
        return bool(self._waiting) or not all(job.done() for job in self._running)

    def add(self, entry: Entry) -> None:
        if (entry.image, entry.kernel) in self._seen:
            return
        self._seen.add((entry.image, entry.kernel))
        if (key := key_of(entry)) not in self._asked:
            self._asked.add(key)
            self._waiting[key[0], entry.architecture].append(key)

    def advance(self) -> None:
        for job in [job for job in self._running if job.done()]:
            self._running.remove(job)
            if os.environ.get("TRACER_DEBUG"):
                job.result()
        for image, architecture in list(self._waiting)[: _MOST_AT_ONCE - len(self._running)]:
            listing = Listing(self._waiting.pop((image, architecture)))
            self._running.append(self._pool.submit(self._hand_over, listing, image, architecture))

    def _hand_over(self, listing: Listing, image: str, architecture: int) -> None:
        try:
            if image:
                self._fill(listing, self._folder / image, architecture)
        finally:  # the check waits for a listing, even of code that cannot be read
            partial = self._folder / f"{next(self._numbers)}.partial"
            partial.write_bytes(msgspec.msgpack.encode(listing))
            os.replace(partial, partial.with_suffix(".listing"))

    def _fill(self, listing: Listing, image: Path, architecture: int) -> None:
        tools = ["nvdisasm", *["ptxas"] * is_ptx(image)]
        listing.missing_tool = next((tool for tool in tools if not toolchain.find(tool)), None)
        if listing.missing_tool:
            return
        with self._compiling[image]:
            module = module_of(image, architecture)
        wanted = {name for _, name in listing.keys}
        functions = module.cubin.functions.values()
        kernels = [f.name for f in functions if f.name in wanted or (None in wanted and f.is_kernel)]
        for name in kernels:
            module.want(name)
        listed = module.functions(with_lines=False)
        listing.banks = {name: Snapshot(module.fixed_segments(name)) for name in kernels}
        listing.code = Code(module.cubin.architecture, listed, externals=module.externals)
