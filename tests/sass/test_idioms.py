"""The compiled code of each idiom folds back into its source's form, whatever the build."""

import pytest
from cubins import BUILDS
from listings import expectations, listings
from notation import inconsistencies, spelled
from simulated import TABLE, TABLE_BYTES, P, Simulation, explain

from tracer import sass
from tracer.sass.results import Access, SkippedStore

NAMES = {0: "p", 8: "table", 16: "n", 20: "m", 24: "big"}
LANE = 13


def launched(build, kernel):
    buffers = {P: bytes(4096), TABLE: TABLE_BYTES}
    arguments = [P, TABLE, 7, -3, 5_000_000_000]
    return Simulation(
        listings()["idioms"][build], kernel, arguments, buffers, (4, 1, 1), constants=TABLE_BYTES[:128]
    )


def last_store(build, kernel):
    runner, visits = launched(build, kernel).run((2, 0, 0))
    accesses = (explain(runner, visit, LANE) for visit in reversed(visits) if visit.lanes >> LANE & 1)
    return next(access for access in accesses if access.space != "local")


@pytest.mark.parametrize(("kernel", "forms"), expectations("idioms").items(), ids=expectations("idioms"))
def test_an_address_reads_like_its_source(kernel, forms):
    addresses = {build: last_store(build, kernel).address for build in BUILDS}
    texts = {build: spelled(address, NAMES) for build, address in addresses.items()}
    assert {build: text for build, text in texts.items() if text not in forms} == {}
    assert [problem for address in addresses.values() for problem in inconsistencies(address)] == []


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    ("kernel", "exact", "wrapped"),
    [
        ("product_wrap", 2_800_000_000, 2_800_000_000 - (1 << 32)),
        ("unsigned_wrap", -6, (1 << 32) - 6),
        ("short_wrap", 39_000, 39_000 - (1 << 16)),
    ],
)
def test_an_overflow_keeps_its_exact_and_its_wrapped_value(build, kernel, exact, wrapped):
    address = last_store(build, kernel).address
    index = address.terms[1][1]
    assert (index.exact, index.value, address.value) == (exact, wrapped, P + 4 * wrapped)


@pytest.mark.parametrize("build", BUILDS)
def test_the_thread_that_stored_to_an_element_is_found(build):
    store = launched(build, "linear").find_store(P + 4 * 77)
    assert isinstance(store, Access)
    assert (store.block, store.thread, store.stored.value) == ((2, 0, 0), (13, 0, 0), 0)


@pytest.mark.parametrize("build", BUILDS)
def test_the_thread_that_passed_its_element_by_is_found_with_the_reason(build):
    skipped = launched(build, "guarded").find_store(P + 4 * 3)
    assert isinstance(skipped, SkippedStore)
    assert (skipped.thread, spelled(skipped.condition, NAMES)) == ((3, 0, 0), "threadIdx.x < n")


@pytest.mark.parametrize("build", BUILDS)
def test_stores_are_tied_to_the_argument_that_they_go_through(build):
    simulation = launched(build, "through_call")
    through_p, through_table = (
        sass.store_sites(simulation.evidence.code, simulation.kernel, offset) for offset in (0, 8)
    )
    assert ([site.pc for site in through_p], through_table) == ([last_store(build, "through_call").pc], [])
