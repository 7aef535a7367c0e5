"""The reports that the docs quote are those of the recorded sessions."""

import re
from pathlib import Path
from typing import get_args

import pytest
import recorded

from tracer.diagnosis.causes import Cause

ROOT = Path(__file__).parents[2]
CAUSES = re.findall(
    r"^## (\S+)\n.*?```\n\$ tracer replay \S+/(\w+)\.tracer\n(.*?)```",
    (ROOT / "docs/causes.md").read_text(),
    re.M | re.S,
)


def unquoted(example, name):
    text = recorded.text_of(recorded.finding(name))
    return [line for line in example.splitlines() if " ".join(line.split()) not in text]


def test_each_cause_has_an_example():
    assert sorted(cause for cause, _, _ in CAUSES) == sorted(get_args(Cause))


@pytest.mark.parametrize(("cause", "name", "example"), CAUSES, ids=[cause for cause, _, _ in CAUSES])
def test_the_example_of_a_cause_is_real(cause, name, example):
    assert recorded.finding(name).verdict.cause == cause
    assert unquoted(example, name) == []


def test_the_readme_opens_with_a_real_report():
    example = re.search(r"\$ tracer run ./expert_router\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    assert unquoted(example, "expert_router") == []
