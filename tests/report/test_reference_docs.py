"""The reference pages name every option and field that there is, and none that there is not."""

import argparse
import json
import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest
import recorded

import tracer
from tracer import cli
from tracer.cli import outputs
from tracer.report import formats
from tracer.session.evidence import Evidence

DOCS = Path(__file__).parents[2] / "docs"
COMMANDS, FORMATS = ((DOCS / name).read_text() for name in ("commands.md", "formats.md"))


def section(text, title):
    return re.split(r"\n## ", text.partition(f"\n## {title}\n")[2])[0]


def listed_options(title):
    cells = re.findall(r"^\| (`-[^|]+) \|", section(COMMANDS, title), re.M)
    return {option for cell in cells for option in re.findall(r"`(-[\w-]+)", cell)}


def options(configure):
    parser = argparse.ArgumentParser(add_help=False)
    configure(parser)
    return {option: action for action in parser._actions for option in action.option_strings}


@pytest.mark.parametrize("verb", cli._VERBS)
def test_every_option_of_a_command_is_listed(verb):
    taken, listed = options(import_module(f"tracer.cli.{verb}").configure), listed_options(verb)
    assert f"tracer {verb}" in section(COMMANDS, verb)
    shared = listed_options("Output options") if f"`{verb}`" in section(COMMANDS, "Output options") else set()
    assert listed <= set(taken) <= listed | shared
    for action in taken.values():
        assert all(f"`{choice}`" in section(COMMANDS, verb) for choice in action.choices or ())


def test_the_output_options_are_listed():
    assert listed_options("Output options") == set(
        options(lambda parser: outputs.add_arguments(parser, saves_session=True))
    )


def test_every_field_of_a_session_is_listed():
    assert set(Evidence.__struct_fields__) <= set(
        re.findall(r"`(\w+)`", section(FORMATS, "The session file"))
    )


def keys_in(data):
    if isinstance(data, dict):
        named_by_program = ("registers", "stacks")
        return set(data) | keys_in(
            [list(v.values()) if k in named_by_program else v for k, v in data.items()]
        )
    return {key for item in data for key in keys_in(item)} if isinstance(data, list) else set()


@pytest.mark.parametrize("name", ["expert_router", "sparse_rebuild"])
def test_every_field_of_the_json_is_listed(name):
    report = json.loads(formats.render(recorded.finding(name), ".json"))
    assert keys_in(report) <= set(re.findall(r"`(\w+)`", section(FORMATS, "JSON")))


def test_the_api_is_listed_and_its_example_runs(tmp_path, monkeypatch, capsys):
    text = section(FORMATS, "The Python API")
    assert all(f"`{name}" in text for name in tracer.__all__)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src").mkdir()
    shutil.copy(recorded.path("wind_advect"), "app.tracer")
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], {})
    assert capsys.readouterr().out.startswith("advect host-pointer ")
