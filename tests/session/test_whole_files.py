import subprocess
import sys

EXIT_DURING_A_WRITE = """
import os, pathlib, threading, time
from tracer.system import whole_files

has_begun = threading.Event()
os.fsync = lambda _: (has_begun.set(), time.sleep(0.2))
threading.Thread(target=whole_files.replace, args=(pathlib.Path("saved"), b"whole")).start()
has_begun.wait()
whole_files.stop_writing()
os._exit(0)
"""


def test_a_sudden_exit_leaves_no_part_of_a_file(tmp_path):
    subprocess.run([sys.executable, "-c", EXIT_DURING_A_WRITE], cwd=tmp_path, check=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"saved": b"whole"}
