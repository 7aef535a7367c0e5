"""Device code. Every tensor is contiguous in its last dimension, and keys and values share a layout."""

import triton
import triton.language as tl


@triton.jit
def write_slots_kernel(
    key_ptr,
    value_ptr,
    key_cache_ptr,
    value_cache_ptr,
    slots_ptr,
    stride_token,
    stride_head,
    stride_cache_block,
    stride_cache_head,
    stride_cache_row,
    block_size,
    head_dim,
    BLOCK_D: tl.constexpr,
):
    token = tl.program_id(0)
    head = tl.program_id(1)
    dims = tl.arange(0, BLOCK_D)
    dim_mask = dims < head_dim

    slot = tl.load(slots_ptr + token)
    block = slot // block_size
    row = slot % block_size
    source = token * stride_token + head * stride_head + dims
    target = block * stride_cache_block + head * stride_cache_head + row * stride_cache_row + dims

    key = tl.load(key_ptr + source, mask=dim_mask, other=0.0)
    value = tl.load(value_ptr + source, mask=dim_mask, other=0.0)
    tl.store(key_cache_ptr + target, key, mask=dim_mask)
    tl.store(value_cache_ptr + target, value, mask=dim_mask)


# The table width follows the longest running sequence, and must not trigger a recompile.
@triton.jit(do_not_specialize=["stride_table"])
def decode_kernel(
    out_ptr,
    query_ptr,
    key_cache_ptr,
    value_cache_ptr,
    tables_ptr,
    lengths_ptr,
    scale,
    stride_seq,
    stride_head,
    stride_cache_block,
    stride_cache_head,
    stride_cache_row,
    stride_table,
    group_size,
    block_size,
    head_dim,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    seq = tl.program_id(0)
    head = tl.program_id(1)
    kv_head = head // group_size
    dims = tl.arange(0, BLOCK_D)
    dim_mask = dims < head_dim

    head_offsets = seq * stride_seq + head * stride_head + dims
    query = tl.load(query_ptr + head_offsets, mask=dim_mask, other=0.0).to(tl.float32) * scale
    length = tl.load(lengths_ptr + seq)
    table_ptr = tables_ptr + seq * stride_table

    peak = float("-inf")
    total = 0.0
    acc = tl.zeros([BLOCK_D], dtype=tl.float32)
    # Each position looks up its own block, so the block size need not be a power of two.
    for start in range(0, length, BLOCK_N):
        positions = start + tl.arange(0, BLOCK_N)
        live = positions < length
        blocks = tl.load(table_ptr + positions // block_size, mask=live, other=0).to(tl.int64)
        rows = blocks * stride_cache_block + (positions % block_size) * stride_cache_row
        offsets = rows[:, None] + kv_head * stride_cache_head + dims[None, :]
        tile_mask = live[:, None] & dim_mask[None, :]

        keys = tl.load(key_cache_ptr + offsets, mask=tile_mask, other=0.0).to(tl.float32)
        scores = tl.where(live, tl.sum(keys * query[None, :], axis=1), float("-inf"))
        # A tile always holds a live position, which keeps the new peak finite.
        new_peak = tl.maximum(peak, tl.max(scores, axis=0))
        decay = tl.exp(peak - new_peak)
        weights = tl.exp(scores - new_peak)

        values = tl.load(value_cache_ptr + offsets, mask=tile_mask, other=0.0).to(tl.float32)
        acc = acc * decay + tl.sum(values * weights[:, None], axis=0)
        total = total * decay + tl.sum(weights, axis=0)
        peak = new_peak

    tl.store(out_ptr + head_offsets, (acc / total).to(out_ptr.dtype.element_ty), mask=dim_mask)
