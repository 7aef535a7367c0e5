import io
import re
import sys
from pathlib import Path

import made_up
import pexpect
import pytest

from tracer.report.stepping import step_through

ON_A_TERMINAL = """
import sys, termios, made_up
from tracer.report.stepping import step_through
before = termios.tcgetattr(0)
try:
    step_through(made_up.gather(), sys.stdin, sys.stdout)
finally:
    print("restored:", termios.tcgetattr(0) == before)
"""


def walk(typed, finding=None):
    stream = io.StringIO()
    step_through(finding or made_up.gather(), io.StringIO(typed), stream)
    return stream.getvalue()


def kinds(text):
    return re.findall(r"^step \d+ of \d+, (\S+):", text, re.M)


def test_the_guilty_path_comes_first_and_every_node_is_visited():
    text = walk("\n" * 7)
    assert kinds(text) == ["access", "load", "store", "thread-index", "argument", "allocation", "host-value"]
    assert (
        text.index("step 3") < text.index("origin 1: stored") < text.index("path ends") < text.index("step 4")
    )
    assert text.endswith("note: this is the last step\n")


def test_a_step_shows_value_source_and_instruction():
    text = walk("")
    for fact in ("0x7f00000445c0", ">   6 |", "table[pick]", "LDG.E R3", "from 1. picks[blockIdx.x] = 70000"):
        assert fact in text


def test_forwards_numbers_and_quitting():
    text = walk("f\nback\nf\n2\nnonsense\nq\nb\n")
    assert kinds(text) == ["access", "load", "access", "argument"]
    assert "this is the fault" in text


def test_more_shows_the_registers():
    assert "R2 0x000445c0" not in walk("")
    assert "R2 0x000445c0" in walk("v\n")


def test_a_cycle_in_the_graph_ends():
    finding = made_up.gather()
    finding.graph.add_edge("load", "store", role="feeds")
    assert len(kinds(walk("\n" * 20, finding))) == 7


@pytest.mark.parametrize("ending", ["q", "\x04", "\x03"])
def test_keys_act_at_once_and_the_terminal_is_restored(ending):
    child = pexpect.spawn(sys.executable, ["-c", ON_A_TERMINAL], cwd=Path(__file__).parent, timeout=30)
    child.expect("step 1 of 7")
    assert child.waitnoecho()
    for key, step in [("\x1b[D", 2), ("b", 3), ("\x1b[C", 2), ("f", 1)]:
        child.send(key)
        child.expect(f"step {step} of 7")
    child.send(ending)
    child.expect("restored: True")
    child.close()
