"""Real faults of samples, each of which needs something particular of re-execution."""

import pytest
import stops
from notation import nodes_of, show

from tracer.sass.expression import CallResult, Load
from tracer.session.ledger import Ledger

THREAD = "blockIdx.x*blockDim.x + threadIdx.x"


@pytest.mark.parametrize(
    ("name", "space", "form"),
    [
        # The debugger can read the page that the kernel could not.
        ("terrain_profile", "global", f"arg0 + 4*(8*turn*arg8 + ({THREAD}))"),
        # A generic address runs out of the window of local memory.
        ("median_filter.debug", "local", "stack + 4*turn - 208"),
        # The function's own check of the stack stops the warp, with no error PC.
        ("order_book.debug", "local", "stack - 80*turn + 64"),
        ("price_momentum.debug", "global", f"arg0 + 4*(blockIdx.y*arg16 + wrapped({THREAD} - arg20))"),
        # Numba adds the size to each index that is negative.
        (
            "crop_vigour",
            "global",
            f"arg32 + 4*(({THREAD})*arg48 + blockIdx.y*blockDim.y + threadIdx.y)*arg56 + 12",
        ),
    ],
)
def test_an_address_is_confirmed_in_its_source_s_form(name, space, form):
    trace = stops.trace(stops.stop(name))
    assert (trace.certainty, trace.registers_differing) == ("confirmed", 0)
    assert (trace.access.space, show(trace.access.address)) == (space, form)


def test_neighbouring_fields_of_a_struct_are_not_taken_for_one_wide_value():
    trace = stops.trace(stops.stop("channels_last"))
    assert (trace.certainty, "?" in show(trace.access.address)) == ("confirmed", False)


def test_the_first_store_through_a_null_from_malloc_is_blamed_though_the_warp_ran_on():
    trace = stops.trace(stops.stop("batched_trace"))
    address = trace.access.address
    assert (type(address), address.value, address.certainty, trace.access.visit) == (
        CallResult,
        0,
        "observed",
        0,
    )


def test_a_null_that_no_register_kept_is_only_inferred():
    trace = stops.trace(stops.stop("collatz_orbits"))
    assert (show(trace.access.address), trace.access.address.value, trace.certainty) == (
        "malloc(512)",
        0,
        "inferred",
    )
    assert "which of the warp's lanes faulted is a guess" in trace.obstacles


def test_a_loaded_index_that_no_register_kept_is_confirmed_only_if_the_kernel_cannot_have_changed_it():
    evidence = stops.stop("track_matching")
    trace = stops.trace(evidence)
    assert (trace.certainty, trace.guilty[0]) == ("confirmed", 8)

    # With all the buffers in one allocation, the kernel's store might reach the indices.
    [index] = (node for node in nodes_of(trace.access.address) if isinstance(node, Load))
    events = evidence.ledger.events
    first = min(events, key=lambda event: event.address)
    first.size = max(event.address + event.size for event in events) - first.address
    evidence.ledger = Ledger([first])
    assert first.address <= index.address.value < first.address + first.size
    assert stops.trace(evidence).certainty == "inferred"


def test_a_copy_by_tensor_map_is_a_read_of_an_unknown_address():
    trace = stops.trace(stops.stop("tma_descriptor"))
    assert (trace.access.kind, trace.access.address.value, trace.certainty) == ("read", None, "unknown")


@pytest.mark.parametrize(
    ("name", "certainty", "form"),
    [
        ("segmentation_score.debug", "confirmed", f"global[arg0 + ({THREAD})] >= arg20"),
        # PyTorch, with no line information, divides by a magic number that the host worked out.
        (
            "terrain_lookup",
            "confirmed",
            "global[arg640 + ((512*blockIdx.x + threadIdx.x + 384) % arg12)*arg320] >= arg840",
        ),
        # Other warps overwrite this one's shared words, and the debugger gives a stale PC.
        (
            "peak_compaction",
            "confirmed",
            "shared[shared + 656] <= shared[shared + 4*((threadIdx.x >> 2) + threadIdx.x) + 16]",
        ),
        # The session lacks the page that was loaded from, and the assertion is in a loop.
        ("wind_rose", "inferred", f"global[arg0 + ({THREAD})] >= 16"),
    ],
)
def test_a_failed_assertion_gives_the_comparison_that_led_to_it(name, certainty, form):
    trace = stops.trace(stops.stop(name))
    assert (trace.certainty, show(trace.assertion.condition)) == (certainty, form)


def test_a_failed_assertion_in_pytorch_gives_the_label_and_its_bound():
    assertion = stops.trace(stops.stop("terrain_lookup")).assertion
    assert [operand.value for operand in assertion.condition.inputs] == [4128, 4096]
    assert "index out of bounds" in assertion.message


def test_a_flag_that_many_comparisons_set_is_traced_to_the_one_that_failed():
    condition = stops.trace(stops.stop("torch_embedding_bag")).assertion.condition
    assert (condition.operator, [operand.value for operand in condition.inputs]) == (">=", [777, 500])
