"""The `.tracer` file: a magic string, a format number, and the evidence as zlib-compressed MessagePack."""

import struct
import zlib
from pathlib import Path
from typing import Any

import msgspec

from tracer.errors import SessionError
from tracer.session.evidence import Evidence, printable
from tracer.system import whole_files

FORMAT = 1
MAX_UNPACKED_BYTES = 256 << 20
MAGIC = b"\x89TRACER\n"
_LARGE_BYTES = 8 << 20
_HEADER = struct.Struct("<8sI")
_COPY_AGAIN = "copy it again from the machine that recorded it"


def save(evidence: Evidence, path: Path) -> None:
    """Replace `path` in one step, with a file that only its owner can read."""
    packed = _HEADER.pack(MAGIC, FORMAT) + _pack(evidence)
    try:
        whole_files.replace(path, packed, 0o600)
    except OSError as error:
        raise SessionError(
            f"cannot write {path}: {error.strerror}", "choose another place with -o"
        ) from error


def load(path: Path) -> Evidence:
    try:
        with path.open("rb") as file:
            _check_header(path, file.read(_HEADER.size))
            packed = file.read(MAX_UNPACKED_BYTES)
    except OSError as error:
        raise SessionError(
            f"cannot read {path}: {error.strerror}", "give the .tracer file that `tracer run` saved"
        ) from error
    try:
        return msgspec.msgpack.decode(_unpack(path, packed), type=Evidence)
    except (zlib.error, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise SessionError(f"{path} is damaged: {error}", _COPY_AGAIN) from error


def _check_header(path: Path, header: bytes) -> None:
    if header.startswith(MAGIC.replace(b"\n", b"\r\n")):
        raise SessionError(f"{path} is damaged: its line ends were changed", f"{_COPY_AGAIN}, in binary mode")
    if len(header) < _HEADER.size or not header.startswith(MAGIC):
        raise SessionError(
            f"{path} is not a tracer session",
            "give the .tracer file that `tracer run` saved; for a GPU core dump, use `tracer core`",
        )
    version = _HEADER.unpack(header)[1]
    if version > FORMAT:
        raise SessionError(
            f"{path} is in session format {version}, and this tracer reads up to format {FORMAT}",
            "upgrade tracer",
        )


def _pack(evidence: Evidence) -> bytes:
    try:
        encoded = msgspec.msgpack.encode(evidence)
    except UnicodeEncodeError:
        encoded = msgspec.msgpack.encode(_spelled_out(msgspec.to_builtins(evidence, builtin_types=[bytes])))
    return zlib.compress(encoded, zlib.Z_BEST_SPEED if len(encoded) > _LARGE_BYTES else -1)


def _spelled_out(value: Any) -> Any:
    """A path anywhere in the evidence may hold bytes that are not UTF-8."""
    if isinstance(value, dict):
        return {_spelled_out(key): _spelled_out(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_spelled_out(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def _unpack(path: Path, packed: bytes) -> bytes:
    stream = zlib.decompressobj()
    unpacked = stream.decompress(packed, MAX_UNPACKED_BYTES + 1)
    if len(unpacked) > MAX_UNPACKED_BYTES:
        raise SessionError(
            f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB",
            "tracer writes no session that large; record the fault again",
        )
    if not stream.eof:
        raise SessionError(f"{path} is damaged: it ends early", _COPY_AGAIN)
    return unpacked
