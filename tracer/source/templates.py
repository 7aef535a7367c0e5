"""What a template's parameters stand for in one run of a function."""

import re

from tracer.session.places import Stack
from tracer.source.activations import Activation
from tracer.source.program import Program


def template_argument(program: Program, name: str, activation: Activation, stack: Stack) -> str | None:
    """From the frame's own name, or else from how the call, or the type of its object, is spelled."""
    function, call = activation.function, activation.call
    record = program.owner(function)
    if name in function.template_parameters:
        template, position = function.name, function.template_parameters.index(name)
    elif record and name in record.template_parameters:
        template, position = record.name, record.template_parameters.index(name)
    else:
        return None
    frames = (f for f in stack if (f.file, f.line) == (function.unit.file, activation.line))
    spellings = [frame.function or "" for frame in frames]
    if call:
        made = (write.target for write in call.function.writes if write.value is call)
        spellings += [
            call.text.partition("(")[0],
            *map(program.type_of, filter(None, (call.receiver, *made))),
        ]
    for spelling in spellings:
        if position < len(arguments := _arguments(spelling, template)):
            outer = activation.caller and template_argument(
                program, arguments[position], activation.caller, stack
            )
            return outer or arguments[position]
    return None


def _arguments(spelling: str, template: str) -> list[str]:
    start = re.search(rf"\b{re.escape(template)}\s*<", spelling)
    arguments, depth = [""], 0
    for character in spelling[start.end() :] if start else "":
        depth += {"<": 1, ">": -1}.get(character, 0)
        if depth < 0:
            return [argument.strip() for argument in arguments]
        if character == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += character
    return []
