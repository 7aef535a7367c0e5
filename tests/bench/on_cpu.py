"""Scores the way from a PyTorch operator back to the guilty line, with no GPU.

    python tests/bench/on_cpu.py [--only 'spatial/*'] [--record PYTHON]

--record runs each sample on the CPU under that Python, which needs the samples' libraries. There an index
check raises, and that error stands in for the GPU's. So a session holds only the operators' rerun. Samples
with a kernel of their own are left out, and a notebook runs as one script.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import msgspec

sys.path.insert(0, str(Path(__file__).parents[1]))
from answers import CPU_SESSIONS, ON_CPU, SAMPLES, all_samples

from tracer import recorder
from tracer.capture.watching.operators import OperatorRerun, read_faults
from tracer.investigation.replaying import replay
from tracer.session import file
from tracer.session.evidence import Evidence
from tracer.session.questions import WhichOperators

STAND_IN = """
import sys, torch
from tracer_guest.operators import safety
def has_failed():
    error = sys.exc_info()[1]
    is_raised_here = error and error.__traceback__.tb_frame.f_code.co_name == "_taped"
    return bool(is_raised_here and isinstance(error, IndexError | RuntimeError))
safety.has_failed = has_failed
"""


def script_of(sample):
    """Its text, and the answer's name for each of its lines."""
    text = sample.source.read_text()
    if sample.source.suffix == ".py":
        return text, list(range(1, text.count("\n") + 2))
    cells = ["".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    names = [f"{n}:{line + 1}" for n, cell in enumerate(cells, 1) for line in range(cell.count("\n") + 1)]
    return "\n".join(cells), names


def guilty_lines(sample):
    return [n for n, name in enumerate(script_of(sample)[1], 1) if name in sample.answer["origin_lines"]]


def record(sample, python):
    text, home = script_of(sample)[0].replace('"cuda"', '"cpu"'), f"/src/samples/{sample.source.parent.name}"
    with tempfile.TemporaryDirectory() as name:
        folder, evidence = Path(name), Evidence(outcome="gpu-fault", method="record-only")
        script = folder / f"{sample.name}.py"
        script.write_text(re.sub(r"(?m)^(?=import |from (?!__))", "import stand_in; ", text, count=1))
        (folder / "stand_in.py").write_text(f"exec({STAND_IN!r})")  # so that it is no file of the user's
        OperatorRerun(evidence, WhichOperators((), ()), kills=True).prepare(folder)
        environment = recorder.environment(folder, recorder.Settings(follows_operators=True), os.environ)
        with subprocess.Popen(
            ["timeout", "300", python, script],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            errors = process.stderr.read()
        problems = [json.loads(path.read_text()) for path in folder.glob("operators/problem.*")]
        faults = read_faults(folder / "operators")
    if problems or not faults:
        print(sample.name, *problems or ["met no fault", errors[-500:]], sep="\n", file=sys.stderr)
    evidence.operators = next(iter(faults), None)
    neutral = json.dumps(msgspec.to_builtins(evidence.operators)).replace(name, home)
    neutral = re.sub(r'"/[^"]*/lib/(python3\.)', r'"/usr/lib/\1', neutral)
    evidence.operators = msgspec.convert(json.loads(neutral), type(evidence.operators))
    evidence.sources[f"{home}/{script.name}"] = text
    CPU_SESSIONS.mkdir(exist_ok=True)
    file.save(evidence, CPU_SESSIONS / f"{sample.name}.tracer")


def rank_of(sample):
    """Of the first guilty line among the first three origins."""
    origins, guilty = replay(CPU_SESSIONS / f"{sample.name}.tracer").verdict.origins[:3], guilty_lines(sample)
    return next((rank for rank, origin in enumerate(origins, 1) if origin.line in guilty), None)


def samples_in(globs):
    wanted = (s for s in all_samples().values() if "@triton.jit" not in s.source.read_text())
    return [s for s in wanted if any(fnmatch(s.source.relative_to(SAMPLES), glob) for glob in globs)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--only", nargs="+", default=[f"{name}/*" for name in ON_CPU], help="paths below samples/"
    )
    parser.add_argument("--record", metavar="PYTHON", type=os.path.abspath)
    arguments = parser.parse_args()
    samples = samples_in(arguments.only)
    if arguments.record:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda sample: record(sample, arguments.record), samples))
    for folder in dict.fromkeys(sample.source.parent.name for sample in samples):
        ranks = {sample.name: rank_of(sample) for sample in samples if sample.source.parent.name == folder}
        for name, rank in ranks.items() if folder != "set_aside" else ():
            print(f"  {name:22} {rank or '-'}")
        first, three = list(ranks.values()).count(1), sum(map(bool, ranks.values()))
        print(f"{folder}: of {len(ranks)}, {first} first and {three} in the top three")


if __name__ == "__main__":
    main()
