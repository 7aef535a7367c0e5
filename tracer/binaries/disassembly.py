"""nvdisasm's listing of chosen functions, with every label and symbol turned into a number."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping

from tracer.binaries.cubin import Cubin, Symbol
from tracer.errors import TracerError
from tracer.session.code import INSTRUCTION_SIZE
from tracer.system import toolchain

_SECONDS = 60
_SECTION = re.compile(r"\s*\.section\s+\.text\.([^,]+),")
_LABEL = re.compile(r"(\S+):$")
_INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]+\*/\s*(.*?)\s*;")
_REFERENCE = re.compile(r"(`|32@lo|32@hi)\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")
_TERM = re.compile(r"([-+]?)\s*(-?0x[0-9a-f]+|[\w.$]+)(@srel)?")
_TARGET = re.compile(r"\.L_\w+")


def disassemble(
    cubin: Cubin, functions: Mapping[Symbol, int], address_of: Callable[[str], int]
) -> dict[str, list[str]]:
    """`functions` gives each one's load address, and `address_of` that of any other symbol."""
    starts = {symbol.name: address for symbol, address in functions.items()}
    listings: dict[str, list[str]] = {}
    labels: dict[str, tuple[int, int]] = {}
    section = ""
    for line in _listing(cubin, list(functions)).splitlines():
        if found := _SECTION.match(line):
            section = found[1]
        elif section not in starts:
            continue
        elif found := _INSTRUCTION.match(line):
            listings.setdefault(section, []).append(" ".join(found[1].split()))
        elif found := _LABEL.match(line):
            labels[found[1]] = starts[section], INSTRUCTION_SIZE * len(listings.get(section, ()))

    def resolved(text: str, pc: int) -> str:
        def term(sign: str, word: str, relative: str) -> int:
            if word in labels:
                value = labels[word][1] if relative else sum(labels[word])
            else:
                value = pc if word == "." else int(word, 16) if "0x" in word[:3] else address_of(word)
            return -value if sign == "-" else value

        def reference(found: re.Match[str]) -> str:
            value = sum(term(*parts) for parts in _TERM.findall(found[2]))
            return hex({"`": value, "32@lo": value & 0xFFFFFFFF, "32@hi": value >> 32}[found[1]])

        return _TARGET.sub(lambda found: hex(term("", found[0], "")), _REFERENCE.sub(reference, text))

    return {
        name: [resolved(text, starts[name] + INSTRUCTION_SIZE * i) for i, text in enumerate(listing)]
        for name, listing in listings.items()
    }


def _listing(cubin: Cubin, functions: list[Symbol]) -> str:
    with tempfile.NamedTemporaryFile(prefix="tracer-", suffix=".cubin") as file:
        file.write(cubin.unrelocated())
        file.flush()
        # The dataflow analysis takes a third of the time, and adds only the targets of jump tables.
        options = [] if any(map(cubin.has_jump_table, functions)) else ["--no-dataflow"]
        wanted = ",".join(str(function.index) for function in functions)
        command = [str(toolchain.require("nvdisasm")), "-c", *options, "-fun", wanted, file.name]
        try:
            done = subprocess.run(
                command, capture_output=True, errors="replace", timeout=_SECONDS, check=False
            )
        except subprocess.TimeoutExpired as error:
            raise TracerError(f"nvdisasm did not finish in {_SECONDS} s") from error
    if done.returncode:
        remedy = "use the nvdisasm of the program's own toolkit: release 13 reads nothing older than sm_75"
        raise TracerError(f"nvdisasm failed: {done.stderr.strip()}", remedy)
    return done.stdout
