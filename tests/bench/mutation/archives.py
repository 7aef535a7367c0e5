"""The mutants kept with the project: one archive for each program, as its sessions are much alike."""

import atexit
import io
import shutil
import tarfile
import tempfile
import zlib
from functools import cache
from pathlib import Path

from msgspec import structs

from tracer.report.explain import explain
from tracer.session import file
from tracer.session.memory import GLOBAL, Memory
from tracer.session.observed import Observed
from tracer.session.places import is_users

FOLDER = Path(__file__).parents[1] / "recorded"
ORDERED = FOLDER / "ordered"
"""Those of tests/bench/ordered, which measure races and take no part in the ranking's fit."""
_HEADER_BYTES = 12


@cache
def recorded_mutants(archives=FOLDER):
    """A folder like one that `record` wrote. It lasts as long as this process."""
    folder = Path(tempfile.mkdtemp(prefix="mutants-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for path in archives.glob("*.tar.xz"):
        program = folder / path.name.removesuffix(".tar.xz")
        program.mkdir()
        with tarfile.open(path) as archive:
            for member in archive:
                (program / Path(member.name).name).write_bytes(archive.extractfile(member).read())
    return folder


def pack(program):
    """Archives the sessions in one program's folder, and their answers."""
    folder = ORDERED if (FOLDER.with_name("ordered") / program.name).is_dir() else FOLDER
    folder.mkdir(exist_ok=True)
    with tarfile.open(folder / f"{program.name}.tar.xz", "w:xz", preset=9) as archive:
        for session in sorted(program.glob("*.tracer")):
            answer = session.with_suffix(".json")
            for name, data in ((answer.name, answer.read_bytes()), (session.name, _trimmed(session))):
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def _trimmed(session):
    """Uncompressed, with only the program's own sources and the pages that the analysis reads."""
    evidence = file.load(session)
    evidence.sources = {name: text for name, text in evidence.sources.items() if is_users(name)}
    memory = _WatchedMemory(evidence.memory)
    explain(evidence, memory)
    if evidence.observed.watches:  # the audit reads it as the first run did
        explain(structs.replace(evidence, observed=Observed()), memory)
    evidence.memory.segments = [
        s for s in evidence.memory.segments if s.space != GLOBAL or s.address in memory.pages
    ]
    with tempfile.TemporaryDirectory() as folder:
        file.save(evidence, Path(folder, "session"))
        saved = Path(folder, "session").read_bytes()
    return saved[:_HEADER_BYTES] + zlib.compress(zlib.decompress(saved[_HEADER_BYTES:]), 0)


class _WatchedMemory(Memory):
    def __init__(self, snapshot):
        super().__init__(snapshot)
        self.pages = set()

    def page(self, address):
        self.pages.add(address)
        return super().page(address)
