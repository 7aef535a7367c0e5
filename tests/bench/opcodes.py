"""Compiles the samples and a spread of cub and thrust algorithms, and counts the modelled instructions.

    python tests/bench/opcodes.py [--listings FOLDER] [--missing]

Needs nvcc and nvdisasm. Listings that FOLDER already holds are not compiled again.
"""

import argparse
import json
import lzma
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tracer.sass.isa.decode import decode
from tracer.sass.isa.semantics import lift

ROOT = Path(__file__).parents[2]
ARCHITECTURES = (75, 80, 86, 89, 90, 100, 120)
LIBRARY_PARTS = 4
GOAL = 0.995

_INSTRUCTION = re.compile(r"^\s*/\*[0-9a-f]+\*/\s*(.*?)\s*;", re.MULTILINE)
_LABEL = re.compile(r"(?:`|32@lo|32@hi)\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\.L_\w+")
# Every other opcode counts as integer, predicate, control or memory, so a new one counts against the goal.
_FLOAT = re.compile(r"U?(F(?!LO|ENCE)|D(?!EPBAR)|H|MUFU|I2F)")
# These read what no re-execution can know: a clock, other warps' votes, or the state of a barrier.
_UNKNOWABLE = re.compile(r"(ATOM|B2R|BMOV|SYNCS)|.*SR_(CLOCK|GLOBALTIMER|VIRT)")


def sources():
    answers = json.loads((ROOT / "samples/truth.json").read_text())
    library = ROOT / "tests/bench/algorithms.cu"
    return {f"algorithms{n}": [library, f"-DPART={n}"] for n in range(LIBRARY_PARTS)} | {
        Path(name).stem: [ROOT / "samples" / name, *answer["flags"]]
        for name, answer in answers.items()
        if name.endswith(".cu")
    }


def instructions(words, architecture, listing):
    if not listing.exists():
        with tempfile.TemporaryDirectory() as folder:
            cubin = Path(folder, "code.cubin")
            flags = ["-cubin", "-w", "-O3", f"-arch=sm_{architecture}"]
            subprocess.run(["nvcc", *flags, *words, "-o", cubin], check=True)
            text = subprocess.run(["nvdisasm", "-c", cubin], check=True, capture_output=True).stdout
        listing.write_bytes(lzma.compress(text, preset=1))
    texts = _INSTRUCTION.findall(lzma.decompress(listing.read_bytes()).decode())
    return Counter(_LABEL.sub("0x100", text) for text in texts if text != "NOP")


def is_covered(text):
    """It has a model, and every result is computed, unless its meaning is a value from elsewhere."""
    lifted = lift(text)
    vague = any(part.op == "unknown" for _, term in lifted.results for part in term.walk())
    return lifted.modelled and (
        not vague or bool(_UNKNOWABLE.match(text.partition(" ")[2] if text[0] == "@" else text))
    )


def report(architecture, counts, list_missing):
    totals, missing = Counter(), {False: Counter(), True: Counter()}
    for text, count in counts.items():
        decoded = decode(text)
        is_float = bool(_FLOAT.match(decoded.opcode))
        totals[is_float] += count
        if not is_covered(text):
            missing[is_float][".".join((decoded.opcode, *decoded.modifiers))] += count
    core, floats = (1 - missing[kind].total() / totals[kind] for kind in (False, True))
    print(f"sm_{architecture:<4}{totals[False]:>14,}{core:>10.3%}{totals[True]:>14,}{floats:>10.3%}")
    for opcode, count in (missing[False] + missing[True]).most_common() if list_missing else ():
        print(f"{count:>21,}  {opcode}")
    return core >= GOAL


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--listings", type=Path, help="keep the listings here")
    parser.add_argument("--missing", action="store_true", help="list the opcodes that are not covered")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder = arguments.listings or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        print(f"{'':7}{'not float':>14}{'covered':>10}{'float':>14}{'covered':>10}")
        met = []
        for architecture in ARCHITECTURES:
            jobs = [
                pool.submit(instructions, words, architecture, folder / f"{name}.sm_{architecture}.xz")
                for name, words in sources().items()
            ]
            met.append(
                report(architecture, sum((job.result() for job in jobs), Counter()), arguments.missing)
            )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
