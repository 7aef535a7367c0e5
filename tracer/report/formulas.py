"""Expressions as source-like text, with the program's own names."""

import re
from math import gcd

from tracer.graph.declared import field_of, holder_of, slot_read_by, variable_holding, variable_of
from tracer.graph.records import Records
from tracer.graph.scope import Scope, Slot
from tracer.graph.tensors import View
from tracer.graph.terms import counter_of, nodes_of, signed, split
from tracer.report import quantities, tensors
from tracer.report.thread_numbers import ASSIGNMENT, ThreadNumbers
from tracer.sass.expression import (
    Argument,
    Builtin,
    CallResult,
    Constant,
    Expression,
    Load,
    Operation,
    Sum,
    Turn,
)
from tracer.session.code import RESERVED_SHARED_BYTES
from tracer.session.memory import GLOBAL
from tracer.session.places import is_from_python
from tracer.source.type_names import name_in_symbol, short_name

_PRECEDENCE = {
    operator: level
    for level, group in enumerate(["||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"])
    for operator in group.split()
}
_ATOM = 10
_MAX_DEPTH = 10
_MAX_TERM_CHARACTERS = 150


class Formulas:
    def __init__(
        self, scope: Scope, records: Records, floats: set[Expression], names: dict[Expression, str]
    ) -> None:
        """`names` are for values that the kernel has none for."""
        self._scope = scope
        self._code = records.evidence.code
        self._memory = records.memory
        self._tensors = records.tensors
        self._names = names
        self._floats = floats
        self._threads = ThreadNumbers(scope.places)
        self._texts: dict[tuple[Expression, int], tuple[str, int]] = {}

    def text(self, node: Expression) -> str:
        """By its name, if the source gives it one."""
        return self._term(node, 0)[0]

    def definition(self, node: Expression) -> str:
        if isinstance(node, Sum) and self.variable_name(node):
            return self._sum(list(node.terms), 0, 0, regroup=False)[0]
        return self._spelled(node, 0)[0]

    def is_float(self, node: Expression) -> bool:
        field = field_of(self._code, self._scope, node)
        is_computed = isinstance(node, Operation) and node.is_float
        return is_computed or bool(field and field.is_float) or node in self._floats

    def value(self, node: Expression) -> str:
        if (whole := self._whole_element(node)) is not None:
            return quantities.number(whole)
        if self.is_float(node):
            return quantities.real(node.value, node.bits)
        field = field_of(self._code, self._scope, node)
        is_pointer = field.is_pointer if field else node.bits == 64 and (node.value or 0) >> 32 > 0
        return quantities.pointer(node.value) if is_pointer else quantities.number(node.value)

    def variable_name(self, node: Expression) -> str | None:
        return self._threads.name(node)

    def result_name(self, node: Expression) -> str | None:
        """The variable that a quotient or a remainder went into, if its line ends with that operation."""
        if not isinstance(node, Operation) or not _divides(node) or not node.pcs:
            return None
        line = self._scope.places.line_text(self._scope.places.device(node.pcs[0]))
        done = ""
        while isinstance(node, Operation) and _divides(node):
            done, node = node.operator + done, node.inputs[0]
        for name, value in ASSIGNMENT.findall(line.partition("//")[0]):
            written = re.sub(r"\([^()]*\)|->|[^-+*/%?<&|^]", "", value)
            if (
                written
                and value.count("(") == value.count(")")
                and done.endswith(written)
                and (done[-1] == "%" or written == done)
            ):
                return str(name)
        return None

    def parts(self, root: Expression) -> list[Expression]:
        """The nodes that `root`'s text spells, nearest first, but not those inside names and loads."""
        found = [root]
        for node in found:
            if not isinstance(node, Load) and not self.variable_name(node):
                inner = list(node.operands)
                if isinstance(node, Sum):
                    inner = [term for _, term in self._threads.regrouped(node.terms)]
                elif isinstance(node, Operation) and node.operator == "select":
                    inner = inner[1:]
                found += [part for part in dict.fromkeys(inner) if part not in found]
        return found

    def element(self, load: Load) -> str:
        """The load with its index as a number: `choice[125]`."""
        return self._load(load, 0, numeric=True)

    def tensor_element(self, load: Load) -> tuple[View, tuple[int, ...]] | None:
        """The tensor and the coordinates that were read. A kernel may load only half of an index."""
        base, at = split(load.address).base, load.address.value
        if load.space != "global" or base is None or at is None:
            return None
        for view in self._tensors.views(self._scope.launch, base.value):
            tensor = view.tensor
            if load.bits <= 8 * tensor.item_size and (coordinates := tensor.coordinates(at)) is not None:
                return view, coordinates
        return None

    def _whole_element(self, node: Expression) -> int | None:
        """The integer of which a load took the upper half, as a test of its sign does."""
        if not isinstance(node, Load) or node.bits != 32 or (at := node.address.value or 0) % 8 != 4:
            return None
        found = self.tensor_element(node)
        low = self._memory.read(GLOBAL, at - 4, 4) if found and found[0].tensor.dtype == "int64" else None
        if not isinstance(low, bytes) or node.value is None:
            return None
        return signed(node.value, 32) << 32 | int.from_bytes(low, "little")

    def tensor_of(self, node: Expression) -> View | None:
        """The tensor that a value was read from, or that it points into."""
        if isinstance(node, Load) and (found := self.tensor_element(node)):
            return found[0]
        is_pointer = isinstance(node, Argument | Load) and node.bits == 64
        return next(iter(self._tensors.views(self._scope.launch, node.value)), None) if is_pointer else None

    def _term(self, node: Expression, depth: int) -> tuple[str, int]:
        if (node, depth) not in self._texts:
            name = self.variable_name(node) or self.result_name(node)
            text, level = (name, _ATOM) if name else self._spelled(node, depth)
            if depth and len(text) > _MAX_TERM_CHARACTERS - 12 * depth:
                text, level = self._elided(node)
            self._texts[node, depth] = text, level
        return self._texts[node, depth]

    def _elided(self, node: Expression) -> tuple[str, int]:
        if isinstance(node, Load):
            return self._load(node, _MAX_DEPTH, numeric=True), _ATOM
        return f"(… = {self.value(node)})", _ATOM

    def _spelled(self, node: Expression, depth: int) -> tuple[str, int]:
        if node in self._names:
            return self._names[node], _ATOM
        if variable := variable_of(self._code, node):
            return short_name(variable.name), _ATOM
        if depth >= _MAX_DEPTH and node.operands:
            return self._elided(node)
        match node:
            case Constant():
                return quantities.number(node.value).partition(" ")[0], _ATOM
            case Builtin():
                return node.name, _ATOM
            case Argument():
                return self._scope.slot(node.offset).name, _ATOM
            case Turn():
                return "turn", _ATOM
            case Load():
                return self._load(node, depth, numeric=False), _ATOM
            case Sum():
                base = split(node).base if node.bits == 64 else None
                return self._sum(
                    sorted(node.terms, key=lambda term: term[1] is not base), node.constant, depth
                )
            case Operation():
                return self._operation(node, depth)
            case CallResult():
                return (
                    f"{node.function}({', '.join(self._term(i, depth + 1)[0] for i in node.inputs)})",
                    _ATOM,
                )
        return ("?" if node.value is None else f"(? = {self.value(node)})"), _ATOM

    def _operand(self, node: Expression, depth: int, least: int) -> str:
        text, level = self._term(node, depth + 1)
        return text if level >= least else f"({text})"

    def _sum(
        self, terms: list[tuple[int, Expression]], constant: int, depth: int, regroup: bool = True
    ) -> tuple[str, int]:
        terms = self._threads.regrouped(terms) if regroup else terms
        if len(terms) == 1 and terms[0][0] == 1 and not constant:
            return self._term(terms[0][1], depth + 1)
        pieces = []
        for coefficient, term in sorted(terms, key=_place_in_sum):
            plain = coefficient == 1
            least = _PRECEDENCE["+"] if plain else _ATOM if _divides(term) else _PRECEDENCE["*"]
            scale = "" if abs(coefficient) == 1 else f"{abs(coefficient)}*"
            pieces.append(("- " if coefficient < 0 else "+ ") + scale + self._operand(term, depth, least))
        if constant or not pieces:
            pieces.append(
                ("- " if constant < 0 else "+ ") + quantities.number(abs(constant)).partition(" ")[0]
            )
        text = re.sub(r"^\+ |(?<=^-) ", "", " ".join(pieces))
        return text, _PRECEDENCE["+" if len(pieces) > 1 else "*"]

    def _operation(self, node: Operation, depth: int) -> tuple[str, int]:
        def operand(inner: Expression, least: int) -> str:
            if isinstance(inner, Constant) and node.float_inputs:
                return quantities.real(inner.value, inner.bits)
            return self._operand(inner, depth, least)

        level = _PRECEDENCE.get(node.operator)
        if node.operator == "atomic" and node.inputs:
            return f"atomic({self._load(counter_of(node), depth, numeric=False)})", _ATOM
        if node.operator == "select" and len(node.inputs) == 2:
            return self._term(node.inputs[1], depth + 1)
        if level is None or len(node.inputs) < 2:
            return f"{node.operator}({', '.join(operand(i, 0) for i in node.inputs)})", _ATOM
        # Nobody remembers how the bitwise operators bind, so their operands get brackets.
        least = level if node.operator in ("*", "/", "%") else _PRECEDENCE["+"] if level in (5, 6) else _ATOM
        first, *rest = node.inputs
        texts = [operand(first, least)]
        texts += [operand(i, _ATOM if _divides(i) or _divides(node) else least) for i in rest]
        return (node.operator if node.operator == "*" else f" {node.operator} ").join(texts), level

    def _only_shared_array(self, load: Load) -> str | None:
        """An array that fills all the block's shared memory starts where that does."""
        scope = self._scope
        if load.space != "shared" or not load.pcs or scope.function is None:
            return None
        arrays = [a for a in scope.sources.arrays_at(scope.places.device_stack(load.pcs[0])) if a.is_shared]
        static = scope.function.static_shared
        sizes = (static, max(static - RESERVED_SHARED_BYTES, 0))
        return next((a.name for a in arrays if (a.extent or 0) * (a.element_size or 0) in sizes), None)

    def _is_low_word(self, load: Load, steps: list[int]) -> bool:
        """Python frameworks keep indices in 64 bits, and a kernel that needs only 32 loads only those."""
        from_python = is_from_python(self._scope.launch_stack)
        if not from_python or load.bits != 32 or gcd(*steps) % 8 or not load.value or not load.address.value:
            return False
        return (
            self._memory.read(GLOBAL, load.address.value + 4, 4) == (b"\xff" if load.value < 0 else b"\0") * 4
        )

    def _indexed(self, slot: Slot, load: Load, depth: int) -> str:
        """An argument's element, with its index spelled out where only one can vary."""
        parts, found = split(load.address), re.fullmatch(r"([^[]+)\[(\d+)\]([^[]*)", slot.name)
        stride = slot.field and (slot.field.stride or slot.field.size)
        if not found or not stride or parts.base or any(c % stride for c, _ in parts.terms):
            return slot.name
        terms = [(coefficient // stride, term) for coefficient, term in parts.terms]
        constant = int(found[2]) - sum(coefficient * (term.value or 0) for coefficient, term in terms)
        return f"{found[1]}[{self._sum(terms, constant, depth)[0]}]{found[3]}"

    def _as_tensors_element(self, load: Load, name: str, numeric: bool) -> str | None:
        """A formula keeps a kernel's own name and flat index, as its source has them."""
        base, found = split(load.address).base, self.tensor_element(load)
        if not found or base is None:
            return None
        view, coordinates = found
        is_declared = isinstance(base, Argument) and self._scope.slot(base.offset).is_declared
        if view.tensor.name and (numeric or not is_declared):
            return tensors.element(view.tensor.name, coordinates)
        is_whole = not is_declared and view.tensor.address == base.value
        return tensors.element(name, coordinates) if is_whole else None

    def _load(self, load: Load, depth: int, numeric: bool) -> str:
        parts, stride = split(load.address), max(load.bits // 8, 1)
        if slot := slot_read_by(self._scope, load):
            return slot.name if numeric else self._indexed(slot, load, depth)
        variable = variable_holding(self._code, load)
        constant, start = parts.constant, parts.base.value if parts.base else 0
        if variable:
            name = name_in_symbol(variable.name)
            constant, start = constant + (start or 0) - variable.address, variable.address
        elif array := self._only_shared_array(load):
            name = array
        elif parts.base:
            name = self._operand(parts.base, depth, _ATOM)
        else:
            name = f"c[{load.bank}]" if load.space == "constant" else load.space
        if element := self._as_tensors_element(load, name, numeric):
            return element
        terms = [(c, term) for c, term in parts.terms if not isinstance(term, Constant)]
        constant += sum(c * (term.value or 0) for c, term in parts.terms if isinstance(term, Constant))
        holder = holder_of(self._code, self._scope, load)
        member = field_of(self._code, self._scope, load)
        if holder and member and holder.pointee_size:
            stride = holder.pointee_size
            constant -= member.offset
        elif not holder and self._is_low_word(load, [constant, *(coefficient for coefficient, _ in terms)]):
            stride = 8
        suffix = f".{member.path}" if member and member.path else ""
        at = load.address.value
        # The strides inside a library's argument structs say less than the position that they lead to.
        slots = (self._scope.slot(n.offset) for _, term in terms for n in nodes_of(term, Argument))
        numeric |= any(slot.in_aggregate and not slot.is_named for slot in slots) and at is not None
        on_element = numeric and at is not None and start is not None and (at - start) % stride == 0
        if not on_element and gcd(constant, *(coefficient for coefficient, _ in terms)) % stride:
            return f"*({name} + {self._sum(terms, constant, depth)[0]})"
        if not terms and not constant:
            scalar = variable or (parts.base and variable_of(self._code, parts.base))
            if scalar and scalar.size == stride:
                return name + suffix
            if suffix and not scalar:
                return name + (suffix if holder and holder.type.endswith("&") else f"->{suffix[1:]}")
        if numeric and at is not None and start is not None:
            return f"{name}[{(at - start) // stride}]{suffix}"
        index = (
            "…" if numeric else self._sum([(c // stride, t) for c, t in terms], constant // stride, depth)[0]
        )
        return f"{name}[{index}]{suffix}"


def _divides(node: Expression) -> bool:
    return isinstance(node, Operation) and node.operator in ("/", "%")


def _place_in_sum(scaled: tuple[int, Expression]) -> tuple[bool, bool]:
    """As people write it: the pointer, then `row*width`, then `column`, then what is subtracted."""
    coefficient, term = scaled
    is_product = abs(coefficient) > 1 or (isinstance(term, Operation) and term.operator == "*")
    is_pointer = term.bits == 64 or (isinstance(term, Builtin) and term.name in ("stack", "shared"))
    return coefficient < 0, not is_product and not is_pointer
