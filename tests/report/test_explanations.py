"""What reports of real faults say, beyond the cause and the line."""

import pytest
import recorded

SAYS = {
    "nms_mask": [
        "in the cudaMemcpy at line 74; it belongs to the earlier launch of `overlap_mask`",
        "`mask` has 131,072 bytes, allocated at nms_mask.cu:62, "
        "and the index needs at least 112,560,000 bytes",
        "mask + 8*(row*((count + 63) / 64) + blockIdx.x)",
    ],
    "wind_advect": [
        "is a host stack address, carried at offset 0 inside by-value argument 1",
        "by the launch at wind_advect.cu:66",
    ],
    "palette_search": [
        "`record`",
        "`evaluate`",
        "the pointer was computed in the parent kernel `encode_clusters` (inferred)",
        "table + 8192*clusters[c].first_pixel",
    ],
    "batched_trace": ["`malloc` returned null, as the 8 MB default device heap", "cudaLimitMallocHeapSize"],
    "subset_knapsack": [
        "`new` returned null",
        "262,144 bytes per thread * 16,384 threads in flight",
        "the limit was set to 256 MB at subset_knapsack.cu:40",
    ],
    "ct_slice": ["`(z*volume.ny + y)*volume.nx + x` is", "which wraps to -2,1", "in 32-bit arithmetic"],
    "expert_router": ["`choice[125]` is 2147483647 (INT_MAX)", "last written by choose_expert", "with NaN"],
    "nbody_step": ["its size in bytes equals the element count"],
    "terrain_profile": ["is the pitch, in bytes"],
    "depth_histogram": ["asked for 8,192 bytes of dynamic shared memory, and this line needs 32,768"],
    "track_matching": ["still holds the poison", "associate had not written it"],
    "pairwise_distance": ["it asked for 640,000,000,000 bytes", "nothing looks at the status"],
    "pairwise_distance.debug": ["the allocation at pairwise_distance.cu:17 had failed"],
    "dense_layer.nolines": ["`nvcc -g -lineinfo`", "COMPILE_LANGUAGE:CUDA"],
    "audio_window": ["nothing compares `i` with a length", "this access hit tracer's guard"],
    "frame_luma": ["runs up to `plane.height` = 300, but there is room for 200, which is `plane.width`"],
    "smoke_buoyancy": ["nothing compares `z` with a length"],
    "kalman_bank": ["elements of 8 bytes, and the kernel's take 336"],
    "kmer_census": ["is 256, narrowed from 1,073,741,888 * 4"],
    "hull_area": ["filled only a part of the buffer"],
    "mip_sampler": ["`pyramid[5].texels` is null", "filled bytes 0 to 80 of 192"],
    "robot_reach": ["`c_arm.links`"],
    "option_paths": ["is null plus 1,048,576"],
    "contact_queue": ["a memset sets each byte, so the counter started at 16,843,009"],
    "invoice_join": ["last written by a memset", "find_rows left it alone"],
    "channels_last": ["y = i / shape.width % shape.height", "i = 29824"],
    "sky_survey": ["which wraps to -2,138,430,288", "`locate_cutouts` computed it"],
    "oven_profile": ["its rows were asked for as"],
    "exam_grades": ["an index loaded from `bands[", "is 10, which is past the end of its row"],
    "herd_weights": ["is passed to no kernel: its pointer may have been lost"],
    "graph_replay": ["captured into a graph at line 35, replayed at line 45"],
    "never_waits": ["never waits for this kernel"],
    "cublas_leading": [
        "in cublasSgemm",
        "cublas_leading.cu:28",
        "of `features`",
        "(equals examples and ldb)",
    ],
    "tma_descriptor": ["launched at line 55", "4,194,304 bytes"],
    "review_rating": [
        "aten::cross_entropy_loss",
        "review_rating.py:38",
        "[0]` is 5 and the bound is 5",
    ],
    "added_token": ["[6]`"],
    "terrain_lookup": ["moved by `aten::sort` at line 18", "made by `aten::add` at line 10"],
    "stale_graph": ["stale_graph.py:19 let go of the tensor", "replayed at line 28"],
    "test_take_rows": ["read as two 32-bit numbers it is 2 and 1"],
    "slab_edges": ["this is rank 1", "allocated at slab_edges.py:21"],
    "sharded_classes": ["this is rank 1"],
}
NEVER_SAYS = {
    "aquifer_head": "lets through the index one past the end",  # its rows count from 1
    "slab_edges": "nothing compares",  # every thread is outside, so the grid's rounding is not why
    "channels_last": "y = i % shape.width",  # the optimiser credits x's remainder to y's line
    "test_take_rows": ".cpp",  # CuPy's generated code is not the user's
}


@pytest.mark.parametrize("name", SAYS)
def test_the_report_says(name):
    text = " ".join(recorded.text_of(recorded.finding(name), verbose) for verbose in (False, True))
    assert [phrase for phrase in SAYS[name] if phrase not in text] == []


@pytest.mark.parametrize("name", NEVER_SAYS)
def test_the_report_does_not_say(name):
    assert NEVER_SAYS[name] not in recorded.text_of(recorded.finding(name))


def test_what_rests_on_a_parent_that_had_ended_is_not_called_confirmed():
    assert recorded.finding("palette_search").verdict.confidence == "likely"


def test_autostep_confirms_the_address_that_a_free_run_lost():
    lost, stepped = recorded.finding("event_queue"), recorded.finding("event_queue.autostep")
    assert (lost.fault.address, lost.address_certainty) == (None, "unknown")
    assert stepped.fault.address and stepped.address_certainty == "confirmed"
