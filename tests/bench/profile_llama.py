"""Says where a Llama's step spends time in the recorder's own code, by sampling, on x86-64.

    python tests/bench/profile_llama.py training|generation [DEVICE]

It builds the recorder with debugging information, and runs itself under tracer with that build.
"""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tracer.binaries.symbols import symbolise
from tracer.capture.host.calls import read_host_map
from tracer.session.places import Frame

HERE = Path(__file__).resolve().parent
NATIVE = HERE.parents[1] / "tracer" / "recorder" / "native"
RECORDER, SAMPLER = "libtracer_recorder.so", "sampler.so"
SECONDS, ROWS = 10, 8


def build_and_trace(arguments):
    with tempfile.TemporaryDirectory() as folder:
        sampler = ["gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-shared", "-fPIC"]
        for command in (
            ["cmake", "-S", NATIVE, "-B", folder, "-DCMAKE_C_FLAGS=-g"],
            ["cmake", "--build", folder, "-j", str(os.cpu_count())],
            [*sampler, HERE / "sampler.c", "-o", Path(folder, SAMPLER)],
        ):
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        program = ["env", f"LD_PRELOAD={folder}/{RECORDER}", sys.executable, __file__, *arguments]
        return subprocess.call([sys.executable, "-m", "tracer", "run", *program])


def sample(step, library):
    """Each thread's name and samples. Autograd's threads exist only after a step."""
    step(), step()
    names = {
        int(task.name): (task / "comm").read_text().strip() for task in Path("/proc/self/task").iterdir()
    }
    threads = {os.getpid(): "main"} | {n: name for n, name in names.items() if "autograd" in name}
    sampler = ctypes.CDLL(library)
    if any(map(sampler.start_sampling, threads)):
        sys.exit("a thread's timer could not be started")
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        step()
    signal.signal(signal.SIGPROF, signal.SIG_IGN)
    count = ctypes.c_int.in_dll(sampler, "sample_count").value
    samples = (ctypes.c_uint64 * 2 * count).in_dll(sampler, "samples")
    return [(name, [pc for thread, pc in samples if thread == n]) for n, name in threads.items()]


def report(name, pcs, recorder):
    regions = [region for region in read_host_map(os.getpid()) if region.name == recorder]
    start, end = regions[0].start, regions[-1].end
    own = {n: (Frame(module=recorder, offset=pc - start),) for n, pc in enumerate(pcs) if start <= pc < end}
    chains = symbolise(own).values()
    print(f"{name}: {len(own) / len(pcs):.2%} of {len(pcs):,} samples are in the recorder")
    for title, depth in (("with what is inlined in it", -1), ("alone", 0)):
        common = Counter(chain[depth].function for chain in chains).most_common(ROWS)
        print(f"  each function {title}:", ", ".join(f"{f} {n / len(pcs):.2%}" for f, n in common))


def profile(workload, device="cuda"):
    import llama

    recorder = os.environ["LD_PRELOAD"]
    step = getattr(llama, workload)(llama.build(device))
    for name, pcs in sample(step, Path(recorder).with_name(SAMPLER)):
        report(name, pcs, recorder)


if __name__ == "__main__":
    sys.exit(profile(*sys.argv[1:]) if "TRACER_DIRECTORY" in os.environ else build_and_trace(sys.argv[1:]))
