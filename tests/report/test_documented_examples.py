"""The reports that the docs quote are those of the recorded sessions."""

import re
from typing import get_args

import pytest
import recorded
from quoted_reports import EXAMPLE, PAGES, ROOT, rewritten

from tracer.diagnosis.causes import Cause

CAUSES = re.findall(
    r"^## (\S+)\n.*?```\n\$ tracer replay \S+/([\w.]+)\.tracer\n",
    (ROOT / "docs/causes.md").read_text(),
    re.M | re.S,
)


def test_each_cause_has_an_example():
    assert sorted(cause for cause, _ in CAUSES) == sorted(get_args(Cause))


@pytest.mark.parametrize(("cause", "name"), CAUSES)
def test_the_example_of_a_cause_has_that_cause(cause, name):
    assert recorded.finding(name).verdict.cause == cause


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_are_real(page):
    assert EXAMPLE.search(page.read_text())
    assert page.read_text() == rewritten(page), "run `python tests/report/quoted_reports.py`"
