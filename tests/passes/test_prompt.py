"""The prompt on a pseudo-terminal: over a real core anywhere, and over a live fault on a GPU."""

import re
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest
from answers import SAMPLES

from tracer.system import toolchain

CORE = Path(__file__).parents[1] / "cores" / "expert_router.nvcudmp.xz"
OVER_A_CORE = """
import sys
from pathlib import Path
from tracer.capture.gpu.core import open_core
from tracer.cli.prompt import offer_prompt
from tracer.report.explain import explain
with open_core(Path(sys.argv[1]), []) as capture:
    offer_prompt(capture, explain(capture.evidence, capture.memory), None)
"""


class Prompt:
    def __init__(self, *words, folder):
        self.terminal = pexpect.spawn(
            sys.executable,
            list(map(str, words)),
            cwd=folder,
            encoding="utf-8",
            dimensions=(50, 200),
            timeout=60,
        )
        self.terminal.expect("cuda-gdb is on the guilty thread")
        self.report = plain(self.terminal.before)
        self.ask("")

    def ask(self, command):
        self.terminal.sendline(command)
        self.terminal.sendline(r'printf "%s-%s\n", "end", "mark"')
        self.terminal.expect("end-mark")
        return plain(self.terminal.before)

    def quit(self):
        self.terminal.sendline("quit")
        if self.terminal.expect([pexpect.EOF, r"\[y/N\]"]):  # the offer of a further run
            self.terminal.sendline("n")
            self.terminal.expect(pexpect.EOF)
        self.terminal.close()
        return self.terminal.exitstatus


def plain(text):
    return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", text)


def check_commands(prompt):
    assert "block (125,0,0), thread (0,0,0)" in prompt.ask("cuda block thread").replace(
        ") thread", "), thread"
    )
    assert "bad-index-data" in prompt.ask("tracer-report")
    assert re.search(r"R0 = 0x[0-9a-f]+ =", prompt.ask("tracer-register R0"))
    assert "is not a register" in prompt.ask("tracer-register nonsense")
    assert "0x10 is null" in prompt.ask("tracer-address 16")


@pytest.mark.skipif(not toolchain.find("cuda-gdb"), reason="needs cuda-gdb")
def test_the_commands_answer_over_a_core(tmp_path):
    prompt = Prompt("-c", OVER_A_CORE, CORE, folder=tmp_path)
    check_commands(prompt)
    assert "no allocation was recorded" in prompt.ask("tracer-allocations")
    assert prompt.quit() == 0


@pytest.mark.gpu
def test_a_live_fault_leaves_the_user_on_the_guilty_thread(tmp_path):
    program = tmp_path / "router"
    flags = ["-arch=native", "-O3", "-g", "-lineinfo"]
    subprocess.run(["nvcc", *flags, SAMPLES / "expert_router.cu", "-o", program], check=True)
    prompt = Prompt("-m", "tracer", "run", program, "--break-on-fault", folder=tmp_path)
    check_commands(prompt)
    scales = re.search(r"scales = (0x[0-9a-f]+)", prompt.report)[1]
    assert f"{scales}, 2,048 bytes" in prompt.ask("tracer-allocations")
    history = prompt.ask(f"tracer-address {scales}+8")
    assert "at byte 8, inside" in history and "launch of apply_expert" in history
    choice = re.search(r"(0x\w+), 512 bytes", prompt.ask("tracer-allocations"))[1]
    assert "= 2147483647" in prompt.ask(f"print ((@global int*){choice})[125]")
    assert prompt.quit() == 70
