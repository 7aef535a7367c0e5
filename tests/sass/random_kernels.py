"""Seeded kernels of random index arithmetic. No expression has undefined behaviour, so every
architecture and optimisation level must give the same results."""

# ruff: noqa: E501
import random
import struct

SEED = 2718
KERNELS = 48
RESULTS = 6  # of each thread
INPUTS = 4
THREADS = 32

_PRELUDE = """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_fp16.h>
namespace cg = cooperative_groups;
typedef unsigned u32; typedef long long i64; typedef unsigned long long u64; typedef int i32;
__device__ u32 tile_sum(u32 a) { return cg::reduce(cg::tiled_partition<8>(cg::this_thread_block()), a, cg::plus<u32>()); }
__device__ __noinline__ u32 mix(u32 a, u32 b) { return a < b ? a * 3 + b : a - (b >> 2); }
__device__ __noinline__ u32 descend(u32 n, u32 x) { return n ? descend(n - 1, x * 5 + n) ^ descend(n / 3, x) + n : x; }
"""
_LEAVES = {
    "i32": ["p", "(i32)in[t * 4]", "(i32)threadIdx.x", "s", "c", "((const short*)in)[t * 16 + 3]"],
    "u32": [
        "q",
        "((const u32*)in)[t * 8 + 2]",
        "threadIdx.x",
        "blockDim.x",
        "((const unsigned char*)in)[t * 32 + 9]",
    ],
    "i64": ["w", "(i64)in[t * 4 + 2]"],
    "u64": ["in[t * 4 + 3]", "(u64)w"],
}
# {a}, {b} and {c} have the expression's own type T, whose unsigned twin is U; {x} has any type.
_ANY_WIDTH = [
    *["(T)((U){a} + (U){b})", "(T)((U){a} - (U){b})", "(T)((U){a} * (U){b})", "(T)((U){a} * (U){b} + (U){c})"]
    * 2,
    *["(T)((U){a} * {k} + (U){b})", "(T)(((U){a} << {n}) + (U){b})", "(T){x}", "(T){x}"] * 2,
    "(T)((U){b} - ((U){a} << {n}))",
    "(T)((U){a} - (U){b} - (U){c})",
    *["{a} / {k}", "{a} % {k}", "{a} / (T)(((U){b} >> 9) + 1)", "{a} % (T)(((U){b} >> 9) + 1)"],
    "{a} / (T)(-2 - (T)((U){b} & 1023))",
    *["{a} >> {n}", "{a} >> ({b} & 31)", "(T)((U){a} << ({b} & 31))"],
    *["{a} & {b}", "{a} | {k}", "{a} ^ ({b} & ~{c})", "{a} & ~(T)15"],
    *["min({a}, {b})", "max({a}, {b})", "min(max({a}, (T)0), {b})", "max((T)((U){a} + (U){b}), {c})"],
    *["({a} < {b} ? {c} : {k})", "({a} >= {b} || {c} == {k} ? {k} : (T){x})", "(T)({a} > {b} && {c} != 0)"],
    "(T)__shfl_xor_sync(~0u, {a}, {n})",
    "(T)__float2ll_rz(__fmul_rn((float){a}, 0.37f))",
    "(T)__double2ll_rd(__dmul_rn((double){a}, 0.001))",
]
_WORD = [
    *["(T)__popc({a})", "(T)__clz({a})", "(T)__ffs({a})", "(T)__brev({a})", "(T)abs((i32){a} >> 1)"],
    *["(T)__umulhi({a}, {b})", "(T)__mulhi({a}, {b})", "(T)__mul24({a}, {b})", "(T)__sad({a}, {b}, {c})"],
    *[
        "(T)__byte_perm({a}, {b}, {c})",
        "(T)__funnelshift_l({a}, {b}, {c})",
        "(T)__funnelshift_rc({a}, {b}, {c} & 63)",
    ],
    *[
        "(T)(short){a}",
        "(T)(signed char)({a} >> 8)",
        "(T)(unsigned short){a} / 10",
        "(T)__dp4a((i32){a}, (i32){b}, 7)",
    ],
    *[
        "(T)__shfl_up_sync(~0u, {a}, 3, 16)",
        "(T)__shfl_down_sync(~0u, {a}, 5)",
        "(T)__shfl_sync(~0u, {a}, {b} & 7, 8)",
    ],
    *["(T)__ballot_sync(~0u, {a} & 1)", "(T)__all_sync(~0u, {a} != 3)", "(T)__match_any_sync(~0u, {a} & 3)"],
    "(T)__float2int_rd(__fdiv_rn((float){a}, (float)({b} | 1)))",
    "(T)__float2uint_rn(__fsqrt_rn((float)(u32){a}))",
    "(T)__float2int_ru(fminf(__fmaf_rz((float){a}, 1e-3f, 0.5f), (float){b}))",
    "(T)mix({a}, {b})",
    "(T)__half2int_rz(__hfma(__int2half_rn({a} & 255), __float2half(0.37f), __hneg(__int2half_rn({b} & 63))))",
    "(T)__high2float(__hmul2(__floats2half2_rn({a} & 127, {b} & 255), __floats2half2_rn(1.5f, {c} & 31)))",
    "(T)__half2int_rn(__hadd(__habs(__int2half_rn((i32)({a} & 511) - 256)), __int2half_rn({b} & 1023)))",
    "(T)tile_sum({a})",
]
_DOUBLE_WORD = [
    "(T)__umul64hi({a}, {b})",
    "(T)((i64)(i32){x} * p)",
    "(T)((u64)(u32){x} * q)",
    "(T)llabs((i64){a} >> 1)",
]
_STATEMENTS = [
    "T r = {a};",
    "T r = {a};",
    "T r = {a};",
    "T r = {a};",
    "U r = {a}, step = {b}; for (u32 i = 0, n = (u32){x} % 23; i < n; ++i) r = r * 3 + step + in[i];",
    "U r = {a}; u32 n = (u32){x} % 11; for (u32 i = 0; i < n; ++i) {{ if (in[i + t] & 4) continue; r += i; if (r % 7 == 0) break; }}",
    "T own[8]; for (int i = 0; i < 8; ++i) own[i] = i; own[(u32){x} % 8] = {a}; T r = own[(u32){b} % 8];",
    "__shared__ T all[32]; all[t] = {a}; __syncthreads(); T r = all[(u32){b} % 32];",
    "U r = {a}; switch ((u32){x} % 7) {{ case 0: r += in[1]; break; case 1: r = mix(r, q); break; case 2: r /= q | 1; break;"
    " case 3: r ^= in[t]; break; case 4: r = in[r % 5]; break; case 5: r *= r; break; }}",
    "U r = descend((u32){x} % 4, {a});",
]


def _expression(rng, kind, depth):
    if depth == 0 or rng.random() < 0.08:
        return f"({kind}){rng.choice(_LEAVES[kind])}"
    special = _WORD if kind.endswith("32") else _DOUBLE_WORD
    template = rng.choice(special if rng.random() < len(special) / 80 else _ANY_WIDTH)
    return f"({_fill(rng, template, kind, depth - 1)})"


def _fill(rng, template, kind, depth):
    # Operands are named first, so that each warp-wide operation is made by every lane.
    parts = {name: _expression(rng, kind, depth) for name in "abc" if f"{{{name}}}" in template}
    if "{x}" in template:
        parts["x"] = _expression(rng, rng.choice(list(_LEAVES)), depth)
    literal = rng.choice([2, 3, 5, 7, 8, 10, 12, 24, 64, 100, 127, 1000, 4096, 65537, 1000003])
    body = template.replace("T", kind).replace("U", "u" + kind[1:])
    body = body.format(k=f"({kind}){literal}", n=rng.randint(1, 31), **{name: name + "_" for name in parts})
    named = "".join(f"auto {name}_ = {text}; " for name, text in parts.items())
    return f"{named}{body}" if body.endswith((";", "}")) else f"[&] {{ {named}return ({kind})({body}); }}()"


def source():
    rng = random.Random(SEED)
    lines = [_PRELUDE]
    for kernel in range(KERNELS):
        lines.append(
            f'extern "C" __global__ void k{kernel}(const u64* in, u64* out, i32 p, u32 q, i64 w, short s, signed char c) {{'
        )
        lines.append("  u32 t = threadIdx.x;")
        for result in range(RESULTS):
            statement = _fill(rng, rng.choice(_STATEMENTS), rng.choice(list(_LEAVES)), rng.randint(1, 2))
            lines.append(f"  {{ {statement} out[t * {RESULTS} + {result}] = r; }}")
        lines.append("}")
    return "\n".join(lines)


def _number(rng):
    return rng.choice(
        [0, 1, -1, 1 << 31, (1 << 31) - 1, 1 << 32]
        + [rng.getrandbits(bits) * rng.choice([1, -1]) for bits in (4, 8, 12, 16, 24, 31, 32, 40, 63, 63)]
    )


def inputs(kernel):
    """The bytes of `in`, and the arguments p, q, w, s and c."""
    rng = random.Random(SEED + kernel)
    data = struct.pack(f"<{THREADS * INPUTS}Q", *(_number(rng) % (1 << 64) for _ in range(THREADS * INPUTS)))
    return data, tuple(_number(rng) % (1 << bits) for bits in (32, 32, 64, 16, 8))
