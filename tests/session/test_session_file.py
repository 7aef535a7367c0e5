"""The session file: whole or absent on disk, and refused with a reason when it is anything else."""

import contextlib
import os
import struct
import zlib

import msgspec
import pytest
from answers import SESSIONS
from hypothesis import given, settings
from hypothesis import strategies as st

from tracer.errors import SessionError
from tracer.session import file

RECORDED = SESSIONS / "expert_router.tracer"
WHOLE = RECORDED.read_bytes()
HEADER, BODY = WHOLE[:12], zlib.decompress(WHOLE[12:])
seeded = settings(derandomize=True, deadline=None, database=None)


def bomb(gigabytes):
    """Blocks that end on a byte can be repeated, so the test never holds what this unpacks to."""
    packer = zlib.compressobj()
    first, block = (packer.compress(bytes(16 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return HEADER + first + block * (64 * gigabytes)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("session") / "a.tracer"


def test_saving_and_loading_changes_nothing(path):
    evidence = file.load(RECORDED)
    file.save(evidence, path)
    assert file.load(path) == evidence


def test_bytes_that_are_not_utf_8_are_spelled_out(path):
    evidence, name = file.load(RECORDED), os.fsdecode(b"/caf\xe9.cu")
    evidence.sources, evidence.gaps = {name: "é"}, [name]
    file.save(evidence, path)
    evidence.sources, evidence.gaps = {"/caf\\xe9.cu": "é"}, ["/caf\\xe9.cu"]
    assert file.load(path) == evidence


def test_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    (tmp_path / "a.tracer").write_bytes(WHOLE)
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(SessionError, match="cannot write"):
        file.save(file.load(RECORDED), tmp_path / "a.tracer")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [WHOLE]


def test_fields_of_a_later_release_are_passed_over(path):
    later = {**msgspec.msgpack.decode(BODY), "added_later": [1, 2]}
    path.write_bytes(HEADER + zlib.compress(msgspec.msgpack.encode(later)))
    assert file.load(path) == file.load(RECORDED)


REFUSALS = {
    "empty": (lambda: b"", "is not a tracer session"),
    "foreign": (lambda: b'{"schema": 1, "outcome": "gpu-fault"}', "is not a tracer session"),
    "newer": (lambda: WHOLE[:8] + struct.pack("<I", 7), "format 7, and this tracer reads up to format 1"),
    "cut short": (lambda: WHOLE[:-1], "is damaged: it ends early"),
    "copied as text": (lambda: WHOLE.replace(b"\n", b"\r\n"), "is damaged: its line ends were changed"),
    "other data": (lambda: HEADER + zlib.compress(b"\x93\x01\x02\x03"), "is damaged"),
    "deeply nested": (lambda: HEADER + zlib.compress(b"\x81\xa1x" + b"\x91" * 1_000_000), "is damaged"),
    "bomb": (lambda: bomb(gigabytes=8), "unpacks to more than the limit of 256 MB"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_session_is_refused(tracer, name):
    content, said = REFUSALS[name]
    (tracer.folder / "a.tracer").write_bytes(content())
    assert said in tracer.refusal("replay", "a.tracer")
    assert said in tracer.refusal("export", "a.tracer", "-o", "a.html")
    assert os.listdir(tracer.folder) == ["a.tracer"]


def test_what_is_no_file_is_refused(tracer):
    assert "No such file" in tracer.refusal("replay", "missing.tracer")
    assert "Is a directory" in tracer.refusal("replay", ".")
    assert "is not a tracer session" in tracer.refusal("replay", "/dev/zero")


@seeded
@given(st.integers(12, len(WHOLE) - 1), st.integers(1, 255))
def test_no_changed_byte_gives_other_evidence(path, position, flipped):
    path.write_bytes(WHOLE[:position] + bytes([WHOLE[position] ^ flipped]) + WHOLE[position + 1 :])
    with contextlib.suppress(SessionError):
        assert file.load(path) == file.load(RECORDED)


@seeded
@given(st.integers(0, len(BODY)), st.integers(0, 9), st.binary(max_size=9))
def test_any_content_is_evidence_or_refused(path, position, dropped, added):
    path.write_bytes(HEADER + zlib.compress(BODY[:position] + added + BODY[position + dropped :], 1))
    with contextlib.suppress(SessionError):
        assert file.load(path).outcome == "gpu-fault"
