"""`export --redact` on real sessions: no source text, raw memory or argument gets out."""

import json
import re
import zlib
from functools import cache
from pathlib import Path

import msgspec
import pytest
import recorded

import tracer
from tracer.cli import main
from tracer.report import formats, redaction
from tracer.session import file
from tracer.session.memory import Snapshot

SECRET = "--token=hunter2"
NAME = re.compile(r"\b(?:[a-z]+_\w+|[a-z]+[A-Z]\w+)\b")


@cache
def own_names():
    package = Path(tracer.__file__).parent
    return {
        name
        for path in package.rglob("*")
        if path.suffix in (".py", ".js")
        for name in NAME.findall(path.read_text())
    }


def secrets_of(evidence):
    """The source's lines, and those of its names that no symbol or path has."""
    rest = msgspec.structs.replace(evidence, sources={}, memory=Snapshot(), first_verdict=None)
    public, source = msgspec.json.encode(rest).decode(), "\n".join(evidence.sources.values())
    lines = {line.strip() for line in source.split("\n") if len(line.strip()) >= 24}
    return {text for text in lines | (set(NAME.findall(source)) - own_names()) if text not in public}


def leaked(secrets, text):
    return sorted(secret for secret in secrets if secret in text or json.dumps(secret)[1:-1] in text)


@pytest.mark.parametrize("name", recorded.UNLIKE)
def test_no_report_holds_source_text_or_machine_state(name):
    evidence, whole = recorded.evidence(name), recorded.finding(name)
    secrets = secrets_of(evidence) | {SECRET} | {line.text for line in whole.listing if len(line.text) > 12}
    assert leaked(secrets, formats.render(whole, ".html"))
    evidence.process.command.append(SECRET)
    bare = redaction.redacted_finding(evidence, whole)
    for extension in formats.MODULES:
        assert leaked(secrets, formats.render(bare, extension)) == [], extension
    report = json.loads(formats.render(bare, ".json"))
    assert not any(part["registers"] for part in (report, *report["graph"]["nodes"]))
    assert report["fault"]["kernel"] == whole.fault.kernel
    for node in report["graph"]["nodes"]:
        origin = node["rank"] and report["verdict"]["origins"][node["rank"] - 1]
        assert not origin or origin["line"] in (None, node["place"]["line"])


@pytest.mark.parametrize("name", recorded.UNLIKE)
def test_no_session_holds_source_text_or_memory(name, tmp_path):
    evidence = recorded.evidence(name)
    secrets = secrets_of(evidence) | {SECRET}
    evidence.process.command.append(SECRET)
    canary = b"raw memory here."
    data = [s for s in evidence.memory.segments if s.space.kind != "constant" or s.space.bank == 3]
    for segment in data:
        segment.data = (canary * len(segment.data))[: len(segment.data)]
    file.save(redaction.redacted_session(evidence, recorded.finding(name)), tmp_path / "bare.tracer")
    unpacked = zlib.decompress((tmp_path / "bare.tracer").read_bytes()[12:])
    assert canary not in unpacked
    assert leaked(secrets, unpacked.decode(errors="replace")) == []


def test_a_redacted_session_has_no_hashes_of_pinned_memory():
    whole = recorded.evidence("turbine_logs.thorough")
    bare = redaction.redacted_session(whole, recorded.finding("turbine_logs.thorough"))
    kept = [any(getattr(event, "samples", b"") for event in each.ledger.events) for each in (whole, bare)]
    assert kept == [True, False]


def test_the_command_keeps_the_answer_and_says_what_remains(tmp_path, capsys):
    session, whole = str(recorded.path("expert_router")), recorded.finding("expert_router")
    assert main(["export", session, "--redact", "-o", str(tmp_path / "a.json")]) == 0
    verdict = json.loads((tmp_path / "a.json").read_text())["verdict"]
    assert verdict["cause"] == whole.verdict.cause
    assert [origin["line"] for origin in verdict["origins"]] == [o.line for o in whole.verdict.origins]
    assert "it still holds paths" in capsys.readouterr().err

    assert main(["export", session, "--redact", "-o", str(tmp_path / "a.tracer")]) == 0
    bare = file.load(tmp_path / "a.tracer")
    assert bare.sources == {} and {segment.space.kind for segment in bare.memory.segments} == {"constant"}
    assert tracer.open_session(tmp_path / "a.tracer").fault.line == whole.fault.line
