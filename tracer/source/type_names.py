"""What can be told from the spelling of a type."""

import re
from functools import lru_cache

_SIZES = {
    1: "char bool uchar byte __nv_fp8_e4m3 __nv_fp8_e5m2",
    2: "short ushort half __half __nv_bfloat16 nv_bfloat16",
    4: "int uint unsigned float half2 __half2 __nv_bfloat162",
    8: "long ulong longlong ulonglong double size_t ssize_t ptrdiff_t intptr_t uintptr_t CUdeviceptr",
}
_SIZE_OF = {name: size for size, names in _SIZES.items() for name in names.split()}
_QUALIFIERS = re.compile(r"\b(?:const|volatile|struct|class|typename|template)\b")


@lru_cache(maxsize=4096)
def bare_name(spelling: str) -> str:
    """`vector` for `const std::vector<int>&`, and `step` for `void grid::step<4>(float*)`."""
    spelling = spelling.replace("(anonymous namespace)", "")
    removed = 1
    while removed:
        spelling, removed = re.subn(r"<[^<>]*>", "", spelling)
    words = re.findall(r"~?\w+", _QUALIFIERS.sub("", spelling.partition("(")[0]))
    return str(words[-1]) if words else ""


@lru_cache(maxsize=4096)
def scalar_size(type: str) -> int | None:
    """The bytes of a pointer or a built-in number, on 64-bit Linux."""
    if type.endswith("*"):
        return 8
    if "<" in type or type.endswith("&"):
        return None
    name = bare_name(type)
    if width := re.fullmatch(r"(?:u?int|float|complex)(8|16|32|64|128)(?:_t)?", name):
        return int(width[1]) // 8
    if name == "int":
        name = next((word for word in ("short", "long") if word in type.split()), name)
    return _SIZE_OF.get(name)


def builtin_size(type: str) -> int | None:
    """The same, with CUDA's vector types."""
    vector = re.fullmatch(r"([a-z]+)([1-4])", bare_name(type))
    if size := scalar_size(type):
        return size
    return _SIZE_OF[vector[1]] * int(vector[2]) if vector and vector[1] in _SIZE_OF else None


def name_in_symbol(symbol: str) -> str:
    """A function's own name, from a mangled or a demangled one. Numba's ABI tags are left out."""
    start = re.search(r"_Z(N?)L?(?=\d)", symbol)
    if start is None:
        return bare_name(re.sub(r"\[abi:[^]]*\]", "", symbol))
    name, position = "", start.end()
    while length := re.match(r"L?(\d{1,4})", symbol[position:]):
        begin = position + length.end()
        position = begin + int(length[1])
        name = symbol[begin:position]
        if not start[1]:
            break
    return name


def short_name(function: str) -> str:
    """`ns::Grid::at` for `float ns::Grid<4>::at(int) const`."""
    name = re.sub(
        r"\(anonymous namespace\)::|(_INTERNAL|THRUST|CUB)_\w+::|\[abi:[^]]*\]| \[clone .*", "", function
    )
    operator = re.search(r"\boperator(\(\)|\[\]|[^\w(]+|\s[\w ]+(\[\])?)", name)
    if operator:
        name = name.replace(operator[0], "\0", 1)
    removed = 1
    while removed:
        name, removed = re.subn(r"<[^<>]*>|\([^()]*\)( const)?", "", name)
    name = name.strip(" &").rpartition(" ")[2].lstrip("*&")
    return name.replace("\0", operator[0].strip() if operator else "") or function
