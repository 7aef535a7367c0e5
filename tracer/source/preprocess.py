"""Rewrites CUDA C++ into what a C++ grammar accepts. Every line keeps its number."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

LAUNCH = "__launch__"
"""`k<<<grid, block>>>(x)` becomes `k(__launch__, grid, block)(x)`."""

# Keywords that the grammar allows in the same places, and that device code has no use for.
SHARED = "thread_local"
GLOBAL = "_Noreturn"

MAX_EXPANSION = 4000
"""Characters that one use of a macro may become."""
MAX_USES = 2000
"""Of the macros that are expanded, in one file."""

_STRING = r'"(?:\\.|[^"\\\n])*"' + r"|'(?:\\.|[^'\\\n]){1,4}'"
_COMMENT_OR_STRING = re.compile(rf"//[^\n]*|/\*.*?(?:\*/|\Z)|(?P<string>{_STRING})", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:define|pragma|include|undef|error)\b(?:\\\n|.)*", re.MULTILINE)
_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)
_QUALIFIER = re.compile(
    r"\b__(?:device|host|constant|managed|forceinline|noinline|restrict|grid_constant)__\b"
    r"|\b(?:__(?:launch_bounds|align|cluster_dims|maxnreg)__|_Pragma)\s*\((?:[^()]|\([^()]*\))*\)"
)
_ONLY_SPECIFIERS = re.compile(r"(?:\s|\b(?:inline|static|constexpr|__global__|__shared__)\b)*")
_HIDES_STRUCTURE = re.compile(r"<<<|^for\b|\bcu(?:da)?(?:Malloc|Mem|HostAlloc|Launch)")
_CHEVRONS = re.compile(r"<<<((?:(?!<<<)[^;]){1,1000}?)>>>(?=\s*\()")
_WORD = re.compile(rf"{_STRING}|\w+")
_PUNCTUATION = re.compile(rf"{_STRING}|[(),]")


@dataclass(frozen=True)
class Macro:
    name: str
    parameters: tuple[str, ...] | None
    body: str
    line: int

    @property
    def must_expand(self) -> bool:
        """Whether its uses make no sense unexpanded. The others read well as constants and calls."""
        return bool(_HIDES_STRUCTURE.search(self.body) or _ONLY_SPECIFIERS.fullmatch(self.body))

    @property
    def is_self_contained(self) -> bool:
        """Whether parentheses make it mean the same as a constant or a function would."""
        body = self.body
        for name in self.parameters or ():
            if re.search(rf"\b{re.escape(name)}\b", re.sub(rf"\(\s*{re.escape(name)}\s*\)", "", body)):
                return False
        removed = 1
        while removed:
            body, removed = re.subn(r"\([^()]*\)", "", body)
        return bool(re.fullmatch(r"-?[\w.]*", body))


def find_macros(text: str) -> Iterator[Macro]:
    text = _without_comments(text)
    line, position = 1, 0
    for directive in _DIRECTIVE.finditer(text):
        line, position = line + text.count("\n", position, directive.start()), directive.start()
        if definition := _DEFINE.match(directive[0].replace("\\\n", " ")):
            name, parameters, body = definition.groups()
            names = None if parameters is None else tuple(re.findall(r"\w+|\.\.\.", parameters))
            yield Macro(name, names, " ".join(_QUALIFIER.sub("", body).split()), line)


def as_plain_cpp(text: str, macros: Iterable[Macro]) -> str:
    text = _DIRECTIVE.sub(_blank, _without_comments(text))
    expanded = {macro.name: macro for macro in macros if macro.must_expand}
    for _ in range(2 if expanded else 0):  # one macro may use another
        text = _expand(text, expanded)
    text = _QUALIFIER.sub(_blank, text).replace("__shared__", SHARED).replace("__global__", GLOBAL)
    return _CHEVRONS.sub(rf"({LAUNCH},\1)", text)


def _blank(match: re.Match[str]) -> str:
    return " " + "\n" * match[0].count("\n")


def _without_comments(text: str) -> str:
    return _COMMENT_OR_STRING.sub(lambda match: match["string"] or _blank(match), text)


def _expand(text: str, macros: dict[str, Macro]) -> str:
    """Puts each expansion on the line of the macro's name, as the compiler does."""
    pieces, done, room = [], 0, len(text) + MAX_EXPANSION
    for word in islice((word for word in _WORD.finditer(text) if word[0] in macros), MAX_USES):
        if word.start() < done:
            continue
        macro = macros[word[0]]
        body, end = macro.body, word.end()
        if macro.parameters is not None:
            arguments, end = _arguments(text, end)
            if not arguments:
                continue
            body = _substitute(macro.body, macro.parameters, arguments)
        if len(body) <= min(room, MAX_EXPANSION):
            pieces += [text[done : word.start()], body, "\n" * text.count("\n", word.start(), end)]
            done, room = end, room - len(body)
    return "".join([*pieces, text[done:]])


def _arguments(text: str, start: int) -> tuple[list[str], int]:
    """The arguments in the parentheses at `start`, and where they end."""
    arguments: list[str] = []
    depth = 0
    for mark in _PUNCTUATION.finditer(text, start, start + MAX_EXPANSION):
        if depth == 0:
            if mark[0] != "(" or text[start : mark.start()].strip():
                break
            start = mark.end()
        elif depth == 1 and mark[0] in ",)":
            arguments.append(" ".join(text[start : mark.start()].split()))
            start = mark.end()
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth == 0:
            return arguments, mark.end()
    return [], start


def _substitute(body: str, parameters: tuple[str, ...], arguments: list[str]) -> str:
    values = dict(zip(parameters, arguments, strict=False))
    values["__VA_ARGS__"] = ", ".join(arguments[len(parameters) - 1 :])
    body = re.sub(r"(?<!#)#\s*\w+", '""', body)
    return re.sub(r"\s*##\s*", "", _WORD.sub(lambda word: values.get(word[0], word[0]), body))
