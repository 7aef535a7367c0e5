import dataclasses
import io
import json
from argparse import Namespace
from pathlib import Path

import made_up
import pytest

from tracer.capture.running.run import RunEnd
from tracer.cli.run_reports import RunReports
from tracer.investigation.examination import Examination
from tracer.report import groups
from tracer.report.cases import Triage, case_of, grouped
from tracer.session.evidence import Process


def case(rank, time, host="node1", **fault):
    finding = made_up.gather()
    finding.process, finding.time = Process(host, 100 + rank, rank), time
    finding.fault = dataclasses.replace(finding.fault, **fault)
    return case_of(Path(f"rank{rank}.tracer"), finding)


def printed(cases):
    stream = io.StringIO()
    groups.print_triage(Triage(grouped(cases), []), stream)
    return stream.getvalue()


def test_one_line_is_one_group_whatever_the_instruction():
    cases = [case(0, 5.0), case(1, 6.0, offset=0x90), case(2, 4.0, line=5), case(3, 7.0, kernel="other")]
    assert [[c.process.rank for c in group] for group in grouped(cases)] == [[2], [0, 1], [3]]


def test_with_no_lines_the_offset_is_the_place():
    cases = [case(rank, 1.0, file=None, line=None, offset=offset) for rank, offset in enumerate([16, 16, 32])]
    assert [len(group) for group in grouped(cases)] == [2, 1]


def test_the_first_rank_is_named_with_its_lead():
    text = printed([case(0, 10.5), case(1, 11.0), case(2, 12.0), case(7, 10.25, "node2")])
    assert "first to fail: rank 7 on node2, at 1970-01-01 00:00:10.250 UTC, 0.250 s before rank 0" in text
    assert "ranks 0-2, 7 on node1, node2" in text
    assert "clocks differ" in text
    assert "next: tracer replay rank7.tracer" in text


def test_a_process_that_faults_twice_is_not_compared_with_itself():
    twice = [case(0, 10.0), case(0, 11.5, line=5)]
    assert " s before " not in printed(twice)
    assert "3.000 s before rank 1" in printed([*twice, case(1, 13.0)])


@pytest.mark.parametrize(
    ("second_pid", "note"),
    [
        (100, "the same process later faulted on the GPU"),
        (101, "1 more process faulted, 1 of them in the same way"),
    ],
)
def test_a_further_runs_report_counts_the_first_runs_processes(second_pid, note):
    first, second, further = (made_up.gather() for _ in range(3))
    first.process, second.process, further.process = (Process("node1", p) for p in (100, second_pid, 200))
    further.notes = []
    faults = [Examination(None, print, print, finding=finding) for finding in (first, second)]
    reports = RunReports(Namespace(json=None, html=None), ["app"], interactive=False)
    reports.conclude(further, faults, RunEnd(1, False, False, False))
    assert further.notes == [note]


def test_no_order_is_claimed_without_times():
    cases = [case(0, None), case(1, None)]
    assert "first to fail" not in printed(cases)
    assert json.loads(groups.render(Triage(grouped(cases), [])))["first"] is None
    assert "1 session with no time may have been earlier" in printed([case(0, None), case(1, 1.0)])


def test_a_clean_run_is_never_the_first_to_fail():
    clean = case_of(Path("clean.tracer"), dataclasses.replace(made_up.clean(), time=1.0))
    assert Triage(grouped([clean, case(3, 2.0)]), []).first.process.rank == 3
