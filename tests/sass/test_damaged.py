"""A session may hold any text as its code. Whatever it is, analysis ends soon and raises nothing."""

import random
import re

import pytest
import stops

from tracer import sass
from tracer.session.addresses import AddressMap
from tracer.session.memory import Memory

BUDGET = 1500
ROUNDS = 12
_TOKEN = re.compile(r"\w+|\W")
_JUNK = [
    "",
    "RZ",
    "PT",
    "!PT",
    "R254",
    "R999",
    "UR63",
    "P9",
    "-",
    "~",
    "|",
    "[",
    "]",
    "0x",
    "9" * 40,
    "é",
    ".64",
]
_JUNK += [
    "0xffffffffffffffffff",
    "c[0x0][R1]",
    "NAN",
    "1e999",
    ".128",
    ".X",
    ".HI",
    ".U8",
    "@",
    "@!P0 ",
    "SRZ",
]


def damage(text, others, rng):
    tokens, other = _TOKEN.findall(text) or [""], rng.choice(others)
    at = rng.randrange(len(tokens))
    ways = [
        lambda: [other],
        lambda: tokens[:at],
        lambda: [other.partition(" ")[0], " ", text.partition(" ")[2]],
        lambda: [*tokens[:at], rng.choice(_JUNK), *tokens[at + 1 :]],
        lambda: [*tokens[:at], rng.choice(_TOKEN.findall(other) or [""]), *tokens[at + 1 :]],
    ]
    return "".join(rng.choice(ways)())


def check(name, seed):
    rng, evidence = random.Random(f"{name} {seed}"), stops.stop(name)
    warp = evidence.stop.warps[0]
    kernel = evidence.code.function_at(evidence.stop.grids[0].entry)
    others = [text for function in evidence.code.functions for text in function.instructions]
    for function in (kernel, evidence.code.function_at(warp.error_pc)):
        for index in rng.choices(range(len(function.instructions)), k=rng.choice([1, 2, 4, 12])):
            function.instructions[index] = damage(function.instructions[index], others, rng)

    trace = stops.trace(evidence, budget=BUDGET)
    assert trace.instructions < 30 * BUDGET
    assert trace.access or trace.obstacles
    if trace.access and trace.certainty != "unknown":
        assert trace.access.address.value is not None
    sass.store_sites(evidence.code, kernel, 0)
    shape = (3, 2, 1), (32, 2, 1)
    launch = sass.Relaunch(evidence.code, Memory(evidence.memory), kernel, *shape, bytes(range(32)), 0)
    sass.find_store(launch, evidence, AddressMap(evidence), address=1 << 40, size=4, budget=BUDGET)
    list(sass.conflicts_in_block(launch, (0, 0, 0)))


@pytest.mark.parametrize(
    "name",
    ["switch_table.optimised", "binary_search.debug", "virtual_call.optimised", "grid_stride.optimised"],
)
def test_damaged_code_never_crashes_or_hangs(name):
    for seed in range(ROUNDS):
        check(name, seed)
