"""Shows that the ledger, the capture and the session stay bounded, as a Markdown table.

    python tests/bench/bounds.py 1000000:6 10000000:60

Each LAUNCHES:GIGABYTES runs long_history.cu under tracer, with a tenth as many allocations as launches.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from overhead import TRACER, build

from tracer.session import file


def measure(program, size, folder):
    launches, gigabytes = size.split(":")
    session, report = folder / "run.tracer", folder / "run.json"
    command = [*TRACER, "--force", "-o", session, "--json", report, *program, launches, gigabytes]
    ledger_bytes = 0
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(folder)}, stdout=sys.stderr) as run:
        while run.poll() is None:
            with suppress(FileNotFoundError):  # tracer removes its folder as it ends
                ledger_bytes = max([ledger_bytes, *(p.stat().st_size for p in folder.glob("*/*.ledger"))])
            time.sleep(0.05)
    evidence, verdict = file.load(session), json.loads(report.read_text())["verdict"]
    return [
        f"{int(launches):,}",
        f"{gigabytes} GB",
        f"{ledger_bytes / (1 << 20):.1f} MB",
        f"{report.stat().st_mtime - evidence.time:.1f} s",
        f"{session.stat().st_size / 1024:.0f} KB",
        f"{verdict['cause']}, {verdict['confidence']}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", nargs="+", metavar="LAUNCHES:GIGABYTES")
    sizes = parser.parse_args().sizes
    print(
        "| Launches | GPU memory | Ledger | Fault to report | Session | Verdict "
        "|\n|---:|---:|---:|---:|---:|---|"
    )
    with tempfile.TemporaryDirectory() as name:
        program = build("long_history.cu", Path(name))
        for size in sizes:
            print(f"| {' | '.join(measure(program, size, Path(name)))} |", flush=True)


if __name__ == "__main__":
    main()
