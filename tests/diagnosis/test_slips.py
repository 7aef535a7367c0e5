"""Each slip, beside the line as it is usually written."""

from typing import get_args

import pytest

from tracer.diagnosis.slips import SlipKind, Slips
from tracer.source import Sources

PROGRAM = """
__device__ float& at(int row, int col);
__device__ int cell(int row, int col) { return 64 * row + col; }
void run(float* data, int* starts, int width, int n, int a, int b, int begin, int end) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = x / width, row = y + n, col = x + n;
    use(a, b); use(a, b); other(begin, end);
    LINE
    keep(data, starts, width + n + a + b + begin + end + x + y + row + col + v);
}"""
CASES = {
    "crossed names": ("int v = cell(col, row);", "int v = cell(row, col);"),
    "unusual order": ("int v = f(b, a);", "int v = f(a, b);"),
    "mixed order": ("int v = other(end, begin);", "int v = another(end, begin);"),
    "fixed first": ("int v = width % x;", "int v = x % width;"),
    "backward difference": ("int v = begin - end;", "int v = end - begin;"),
    "own extent": ("int v = col * width + row;", "int v = row * width + col;"),
    "offset past the stride": ("int v = 2 * n + 3;", "int v = 3 * n + 2;"),
    "odd thread number": (
        "int v = threadIdx.y * blockDim.y + blockIdx.y;",
        "int v = threadIdx.y + blockDim.y * blockIdx.y;",
    ),
    "odd rounding": ("int v = (n + 256) / 256;", "int v = (n + width - 1) / width;"),
    "plus one": ("int v = starts[n + 1];", "int v = starts[n + 1] - starts[n];"),
    "mere copy": ("int v = n;", "int v = n % 4;"),
    "uneven axes": ("int v = x % 8 + y;", "int v = x % 8 + y % 8;"),
    "inclusive test": ("int v; if (n > width) return;", "int v; if (n >= width) return;"),
    "half a clamp": ("int v = max(n, 0);", "int v = min(max(n, 0), width - 1);"),
    "clamp to the length": ("int v = min(max(n, 0), width);", "int v = min(max(n, 0), width - 1);"),
    "foreign sizeof": (
        "int v = cudaMalloc(&data, n * sizeof(int));",
        "int v = cudaMalloc(&starts, n * sizeof(int));",
    ),
    "narrow sizeof": (
        "int v = cudaMalloc(&data, n * sizeof(short));",
        "int v = cudaMalloc(&data, n * sizeof(float));",
    ),
    "bytes without sizeof": (
        "int v = cudaMemset(data, 0, n);",
        "int v = cudaMemset(data, 0, n * sizeof(float));",
    ),
    "sizeof alone": (
        "int v, bytes = sizeof(float); f(bytes);",
        "int v, bytes = n * sizeof(float); f(bytes);",
    ),
    "unused input": ("int v, w = n * 2;", "int v = n * 2;"),
}


def kinds(line):
    sources = Sources({"app.cu": PROGRAM.replace("LINE", line)})
    return [slip.kind for slip in Slips(sources, element=4).at("app.cu", 7)]


def test_every_kind_has_a_case():
    assert set(CASES) == set(get_args(SlipKind))


@pytest.mark.parametrize("kind", CASES)
def test_the_slip_is_seen_and_the_usual_line_has_none(kind):
    slipped, usual = CASES[kind]
    assert kind in kinds(slipped)
    assert kinds(usual) == []


@pytest.mark.parametrize(
    "line",
    [
        "int v = (n + 255) / 256;",
        "int row_size = 8, v = row * row_size + a;",
        "int v, last = n - 1; if (x > last) return;",
        "int v = max(int(x - width), 0);",
    ],
)
def test_usual_lines_that_resemble_a_slip(line):
    assert kinds(line) == []


@pytest.mark.parametrize(
    ("result", "unused"),
    [
        ("[v for v in values if v < n]", []),
        ("{n: v for v in values}", []),
        ("f'{values}: {n}'", []),
        ("[v for v in values]", [("n",)]),
    ],
)
def test_a_filter_a_key_and_an_f_string_use_an_input(result, unused):
    sources = Sources({"app.py": f"def keep(values, n):\n    return {result}"})
    assert [slip.texts for slip in Slips(sources, element=4).at("app.py", 2)] == unused
