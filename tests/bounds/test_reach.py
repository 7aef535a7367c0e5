"""How far a launch reaches, against the same kernels written in Python."""

import random

import pytest

from tracer.bounds.launch import Buffer, Pointer
from tracer.bounds.search import Search

BASE = 0x7F00_FFFF_F000  # so that addresses carry into their high word
POINTER = Pointer(0, Buffer(BASE, 1 << 40), ())
BLOCKS, THREADS = 2, 32
EVERY_THREAD = range(BLOCKS * THREADS)


def slips(n, scale, shift):
    at = shift
    for i in range(n):
        at += scale if i & 256 else 0
        yield from (at, at + THREADS - 1)


def downwards(n, scale, shift):
    for start in range(n - THREADS + 1, n + 1):
        yield from (i * scale for i in range(start, shift if start >= shift else 0, -1))


def shuffled(n, scale, shift):
    for first in range(0, BLOCKS * THREADS, 32):
        yield (first + 31) * scale + min(max(n - first, 0), 32) + shift


INDICES = {
    "strided": lambda n, scale, shift: (i * scale + shift for i in range(n)),
    "downwards": downwards,
    "nested": lambda n, scale, shift: (row * scale + k for row in range(n) for k in (0, shift - 1)),
    "triangle": lambda n, scale, shift: (row * scale + k + shift for row in range(n // 16) for k in (0, row)),
    "stops_midway": lambda n, scale, shift: (
        i + t for i in range(shift + 1, min(n, scale << 7)) for t in (0, THREADS - 1)
    ),
    "turns_back": lambda n, scale, shift: (
        min(i * scale, 2 * shift - i) + t for i in range(n) for t in (0, THREADS - 1)
    ),
    "slips": slips,
    "divided": lambda n, scale, shift: (i % scale * shift + i // scale for i in EVERY_THREAD[:n]),
    "halving": lambda n, scale, shift: (
        t * scale + (n >> k) + shift for k in range(n.bit_length()) for t in range(min(n >> k, THREADS))
    ),
    "shuffled": shuffled,
    "called": lambda n, scale, shift: ((n, t * scale, shift)[t % 3] for t in range(THREADS)),
}


def reach_of(kernel, subject):
    search = Search(kernel, subject)
    assert list(search.rounds())[-1]
    spans = search.reach.spans.items()
    ends = [
        end for site, span in spans for end in (span.lowest.address, span.highest.address + site.size - 4)
    ]
    return search.reach, [(end - BASE) // 4 for end in ends]


@pytest.mark.parametrize("name", INDICES)
def test_the_furthest_accesses_are_those_that_the_kernel_makes(launch, name):
    chance, whole = random.Random(name), 0
    for _ in range(8):
        numbers = chance.randint(1, chance.choice([70, 3000])), chance.randint(1, 20), chance.randint(1, 700)
        reach, found = reach_of(*launch(name, [BLOCKS], [THREADS], ("<Q3i", BASE, *numbers), [POINTER]))
        made = list(INDICES[name](*numbers))
        if reach.is_cut_short or reach.depends_on_data:
            assert all(min(made) <= index <= max(made) for index in found), numbers
        else:
            whole += 1
            assert (min(found), max(found)) == (min(made), max(made)) if made else not found, numbers
    assert whole >= 3


def test_a_loop_of_a_hundred_million_turns_is_followed_to_its_last(launch):
    reach, found = reach_of(*launch("strided", [1], [2], ("<Q3i", BASE, 200_000_001, 3, -5), [POINTER]))
    assert (min(found), max(found), reach.is_cut_short) == (-5, 600_000_000 - 5, False)


def test_two_long_loops_inside_each_other_are_followed(launch):
    reach, found = reach_of(*launch("nested", [1], [32], ("<Q3i", BASE, 30_000, 50_000, 40_001), [POINTER]))
    assert (min(found), max(found), reach.is_cut_short) == (0, 29_999 * 50_000 + 40_000, False)


@pytest.mark.parametrize("n", [1, 123_456_789, 1 << 29])
def test_the_last_block_at_work_is_found_in_a_grid_that_is_too_large_to_run(launch, n):
    reach, found = reach_of(*launch("guarded", [1 << 21], [256], ("<Qi", BASE, n), [POINTER]))
    assert (max(found), reach.is_cut_short) == (n - 1, False)


def test_the_last_block_at_work_is_found_along_two_axes(launch):
    packed = ("<Q3i", BASE, 20_001, 7_777, 20_480)
    _, found = reach_of(*launch("plane", [4000, 3000], [16, 8], packed, [POINTER]))
    assert max(found) == 7_776 * 20_480 + 20_000
