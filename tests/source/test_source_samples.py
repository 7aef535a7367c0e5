"""The sample programs, whole and damaged."""

import json
import random
from pathlib import Path

import pytest

from tracer.session.places import Frame
from tracer.source import Sources
from tracer.source.program import MAX_FILE_CHARACTERS

SAMPLES = Path(__file__).parents[2] / "samples"
TRUTH = json.loads((SAMPLES / "truth.json").read_text())


def read(name, *lines):
    return Sources({name: (SAMPLES / name).read_text()}), tuple(Frame(file=name, line=line) for line in lines)


def ask_everything(sources, stack, kernel="k"):
    """The steps of every answer about one stack."""
    operands = sources.call(stack)
    if launch := sources.launch(stack, kernel):
        operands += [*launch.arguments, launch.grid, launch.shared]
    if allocation := sources.allocation(stack):
        operands += [allocation.pointer, allocation.size]
    operands += [copy.source for copy in sources.copies(stack)]
    steps = sources.feeding(stack) + sources.stored_value(stack)
    for operand in filter(None, operands):
        steps += operand.flow() + operand.flow("data") + operand.contents()
    steps += [step for array in sources.arrays_at(stack) for step in array.steps]
    for ask in (sources.guards, sources.sizing_frame):
        ask(stack)
    sources.loop_variable(stack[0].file, stack[0].line)
    return steps


@pytest.mark.parametrize(
    ("name", "stack", "origin"),
    [
        ("dense_layer.cu", [48], 20),
        ("depth_histogram.cu", [48], 34),
        ("embedding_bag.cu", [48], 31),
        ("ensemble_mean.cu", [19, 51], 46),
        ("expert_router.cu", [38], 32),
        ("frame_luma.cu", [38, 53], 36),
        ("median_filter.cu", [39], 15),
        ("nms_mask.cu", [62], 58),
        ("palette_search.cu", [42, 47], 41),
        ("review_rating.py", [36, 43], 25),
        ("rms_norm.cu", [19, 30], 16),
        ("segmentation_score.cu", [49], 35),
        ("sensor_log.cu", [65], 59),
        ("spectrum_bands.py", [30, 37], 23),
        ("state_cache.py", [13], 12),
        ("wind_advect.cu", [66], 30),
    ],
)
def test_the_origin_of_a_sample_is_among_the_steps(name, stack, origin):
    assert origin in TRUTH[name]["origin_lines"]
    assert origin in [step.line for step in ask_everything(*read(name, *stack), TRUTH[name]["kernel"])]


@pytest.mark.parametrize("name", ["depth_histogram.cu", "review_rating.py"])
def test_line_ends_and_accents_change_nothing(name):
    text = (SAMPLES / name).read_text()
    comment = "# é" if name.endswith(".py") else "// é"
    foreign = "\ufeff" + text.replace("\n", f" {comment}\n", 1).replace("\n", "\r\n")
    stack = (Frame(file=name, line=48 if name.endswith(".cu") else 36),)
    clean, changed = (ask_everything(Sources({name: t}), stack, "block_histogram") for t in (text, foreign))
    assert clean and [(s.line, s.text, s.value) for s in changed] == [
        (s.line, s.text, s.value) for s in clean
    ]


@pytest.mark.parametrize("name", ["sensor_log.cu", "wind_advect.cu", "spectrum_bands.py", "state_cache.py"])
def test_damaged_text_gives_only_steps_that_quote_it(name):
    generator = random.Random(name)
    for _ in range(8):
        text = (SAMPLES / name).read_text()
        for _ in range(3):
            at = generator.randrange(len(text))
            text = text[:at] + generator.choice(["", "(", "}", '"', "<<<", "\0", ";"]) + text[at + 3 :]
        sources, lines = Sources({name: text}), text.split("\n")
        for line in range(len(lines) + 2):
            for step in ask_everything(sources, (Frame(file=name, line=line),)):
                assert step.text == lines[step.line - 1].strip()


@pytest.mark.parametrize(
    ("name", "start", "end", "is_read"),
    [
        ("a.cu", "void f() {\n int i = 1", ";\n p[i] = 0; }", True),
        ("a.cu", "void f() {\n int i = 1" + " + 1" * 5000, ";\n p[i] = 0; }", False),
        ("a.cu", "void f() {" + "{" * 5000 + "\n int i = 1", ";\n p[i] = 0;" + "}" * 5001, False),
        ("a.cu", "void f() {\n int i = 1", ";\n p[i] = 0; }" + " " * MAX_FILE_CHARACTERS, False),
        ("a.py", "print 'old'\ni = 1", "\np[i] = 0", True),
        ("a.py", "\ni = 1" + " + 1" * 50000, "\np[i] = 0", False),
    ],
    ids=["plain", "long sum", "deep blocks", "huge", "syntax error", "long python sum"],
)
def test_files_past_the_limits_are_skipped(name, start, end, is_read):
    steps = Sources({name: start + end}).feeding((Frame(file=name, line=3),))
    assert [step.line for step in steps] == ([2] if is_read else [])
