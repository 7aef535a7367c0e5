"""A fault names the test that launched its kernel."""

import sys
from textwrap import dedent

import pytest
from answers import SESSIONS
from command_line import COMMAND, on_terminal

SUITE = """
    import pytest
    from stub_gpu import allocate, launch, wait

    class TestRows:
        @pytest.mark.parametrize("row", [0, 16], ids=["near", "far (secret)"])
        def test_launch(self, row):
            launch("poke", row or allocate(64))
            if not row:
                wait()

    def test_innocent():
        wait()

    @pytest.fixture
    def table():
        launch("poke", 16)
        wait()

    def test_fixture(table):
        pass

    def test_another_launch():
        launch("poke", allocate(64))
        wait()
"""
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=line", "test_rows.py", "-k"]


@pytest.fixture(autouse=True)
def suite(tracer, python_app):
    (tracer.folder / "test_rows.py").write_text(dedent(SUITE))


def test_the_test_is_the_one_that_launched_and_not_the_one_that_saw_the_error(tracer):
    node_id = "test_rows.py::TestRows::test_launch[far (secret)]"
    fault = tracer.report("run", "-o", "s.tracer", *PYTEST, "Rows or innocent", status=70)["fault"]
    assert (fault["test"], fault["test_phase"]) == (node_id, "call")
    for verbosity in ([], ["-v"]):
        assert f" test: {node_id}\n" in tracer("replay", *verbosity, "s.tracer").stdout
    tracer("export", "s.tracer", "--redact", "-o", "bare.tracer")
    assert " test: test_rows.py::TestRows::test_launch\n" in tracer("replay", "bare.tracer").stdout


def test_a_fixtures_fault_is_in_the_setup_of_its_test(tracer):
    errors = tracer("run", *PYTEST, "near or fixture", status=70).stderr
    assert " test: test_rows.py::test_fixture (in its setup)\n" in errors


def test_no_test_is_named_when_the_suspects_belong_to_several(tracer):
    assert tracer.report("run", *PYTEST, "far or another", status=70)["fault"]["test"] is None


def test_a_launch_after_the_last_test_belongs_to_none(tracer):
    code = "import pytest, sys, stub_gpu as g; pytest.main(sys.argv[1:]); g.launch('poke', 16); g.wait()"
    command = [sys.executable, "-c", f"try: {code}\nexcept RuntimeError: pass", *PYTEST[3:], "near"]
    assert tracer.report("run", *command, status=70)["fault"]["test"] is None


def test_a_session_with_no_note_of_tests_names_the_function(tracer):
    fault = tracer.report("replay", SESSIONS / "test_take_rows.tracer")["fault"]
    assert fault["test"] == "test_compact_row_numbers"


def test_captured_assertion_lines_are_folded_only_on_their_way_to_a_terminal(tracer):
    tracer.environment["STUB_ASSERTS"] = "1000"
    command = ["run", *PYTEST, "fixture", "--tb=short"]
    assert tracer(*command, status=70).stdout.count("Assertion `i < n` failed") == 1000
    with on_terminal(tracer, *COMMAND, *command) as terminal:
        assert terminal.read().count("Assertion `i < n` failed") == 3
