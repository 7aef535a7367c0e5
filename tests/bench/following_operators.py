"""Runs a command as the operators' rerun would, though it has not faulted."""

import sys

from tracer.capture.options import RunOptions
from tracer.capture.running.run import run
from tracer.capture.watching.operators import OperatorRerun
from tracer.session.evidence import Evidence
from tracer.session.questions import WhichOperators

if __name__ == "__main__":
    rerun = OperatorRerun(Evidence(outcome="gpu-fault", method="record-only"), WhichOperators((), ()))
    # A watched run examines nothing.
    sys.exit(run(RunOptions(tuple(sys.argv[1:]), watcher=rerun), new_examiner=lambda: None).status)
