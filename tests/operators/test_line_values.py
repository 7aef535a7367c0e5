"""What the operators' rerun sees of Python's statements, under each Python."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pytest
from pythons import PYTHONS

from tracer import recorder
from tracer.session.lines import LineValues

PROGRAM = Path(__file__).with_name("programs") / "statements.py"
STARTUP = Path(recorder.__file__).with_name("startup")
each_python = pytest.mark.parametrize("build", sorted(PYTHONS.keys() - {"3.9"}))


@cache
def printed(build):
    done = subprocess.run(
        [PYTHONS[build], "-B", PROGRAM],
        env={"PYTHONPATH": STARTUP},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def line(comment):
    lines = enumerate(PROGRAM.read_text().split("\n"), 1)
    (found,) = (number for number, text in lines if text.endswith(f"# {comment}"))
    return found


def seen(build, comment):
    return next(
        s for s in msgspec.convert(printed(build)["lines"], list[LineValues]) if s.line == line(comment)
    )


def ranges(build, comment):
    return {part.name: (part.low, part.high) for part in seen(build, comment).made if part.low is not None}


@each_python
@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("returned", {"(result)": (4, 58)}),
        ("yielded", {"(result)[0]": (4, 58)}),
        ("counted", {"row": (0, 6)}),
        ("appended", {"log[-1]['cell']": (4, 58), "log[-1]['score']": (7, 7)}),
        ("numbered", {"ids": (1, 40)}),
        ("configured", {"settings.words": (42, 42)}),
        ("threaded", {"far": (-5, -5)}),
        ("forked", {"doubled": (2, 100)}),
        ("huge", {}),
        ("raised", {}),
    ],
)
def test_a_statement_has_the_range_of_all_its_runs(build, comment, expected):
    assert ranges(build, comment) == expected


@each_python
def test_lengths_gaps_and_arguments_are_seen(build):
    assert seen(build, "numbered").made[0].lengths == (40,)
    assert [part.name for part in seen(build, "missing").made if part.has_missing] == ["gaps[:]"]
    assert seen(build, "configured").passed == ((line("passed"), 42),)


@each_python
def test_statements_are_in_the_order_of_their_first_ends(build):
    orders = [seen(build, comment).order for comment in ("returned", "yielded", "appended", "numbered")]
    assert orders == sorted(orders)


@each_python
def test_data_that_was_not_all_looked_at_says_so(build):
    assert not seen(build, "many").is_whole and seen(build, "numbered").is_whole


@each_python
def test_a_hot_loop_is_given_up_and_what_follows_it_is_not(build):
    assert not seen(build, "hot").is_whole and ranges(build, "hot")["total"][1] < sum(range(50_000))
    assert ranges(build, "after the loop") == {"after": (0, 0)}


@each_python
def test_a_worker_tells_only_of_what_it_ran(build):
    lines = {each["line"] for each in printed(build)["of the worker"]}
    assert line("forked") in lines and line("numbered") not in lines


@each_python
def test_the_program_is_not_disturbed(build):
    assert printed(build)["calls"] == ["property"] and printed(build)["freed"]
    assert ranges(build, "nosy") == {"nosy['a']": (6, 6)}


@pytest.fixture
def summed_up(monkeypatch):
    monkeypatch.syspath_prepend(STARTUP)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    from tracer_guest.lines.summaries import Summary

    def parts(value):
        (summary := Summary()).look_at("x", value)
        return {name: (p.low, p.high, p.has_missing, p.is_opaque) for name, p in summary.parts.items()}

    return parts


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.array([[3, 9], [-1, 4]], np.int16), (-1, 9, False, False)),
        (np.array([2.0, np.nan, np.inf, 7.0]), (2, 7, True, False)),
        (np.array([0.5, 3.0]), (None, None, False, True)),
        (np.array([np.nan]), (None, None, True, False)),
        (np.array([2**64 - 1], np.uint64), (None, None, False, True)),
        (np.array([], np.int64), (None, None, False, False)),
        (np.int8(-3), (-3, -3, False, False)),
    ],
)
def test_an_array_has_the_range_of_its_whole_numbers(summed_up, array, expected):
    assert summed_up(array) == {"x": expected}


def test_a_table_has_its_columns_and_its_labels(summed_up):
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"code": pd.array([4, None, 9], "Int64"), "name": ["a", "b", None]}, index=[0, 5, 7])
    assert summed_up(table) == {
        "x": (None, None, False, False),
        "x['code']": (4, 9, True, False),
        "x['name']": (None, None, True, True),
        "x.index": (0, 7, False, False),
    }


def test_a_mask_has_the_range_of_its_pixels(summed_up):
    image = pytest.importorskip("PIL.Image").fromarray(np.array([[1, 255]], np.uint8))
    assert summed_up(image) == {"x": (1, 255, False, False)}
    assert summed_up(image.convert("RGB")) == {"x": (None, None, False, True)}
