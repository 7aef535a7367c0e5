"""Device code in the graph: re-executed expressions, and the source lines that the optimiser folded away."""

from collections import deque
from collections.abc import Hashable

from tracer.graph.host import HostBuilder
from tracer.graph.model import Dimensions, NodeKind, Provenance, Role, Value
from tracer.graph.pointers import classify, passed_by_parent
from tracer.graph.records import Records
from tracer.graph.scope import Scope, Term
from tracer.graph.terms import heaviest_path, read_by, split
from tracer.sass.expression import Argument, Builtin, Constant, Expression, Load, Opaque, Operation, Sum, Turn
from tracer.session.places import Place, Stack, is_users
from tracer.source import Wanted

_MAX_TERMS = 300  # of one expression
_MAX_FOLDED = 24
_KINDS: dict[type[Expression], NodeKind] = {
    Argument: "argument",
    Builtin: "thread-index",
    Constant: "constant",
    Load: "load",
    Opaque: "unknown",
}


def key_of(term: Term) -> Hashable:
    """An argument or a built-in is one value, however often it was read."""
    if isinstance(term.node, Argument):
        return term.scope, term.node.offset
    return (term.scope, term.node.name, term.node.value) if isinstance(term.node, Builtin) else term.node


class DeviceBuilder:
    def __init__(self, records: Records, provenance: Provenance, host: HostBuilder) -> None:
        self._records = records
        self._provenance = provenance
        self._host = host
        self.reads: deque[Value] = deque()  # of memory, whose writers are still to be found

    def term(self, root: Term, use: Value, role: Role) -> None:
        heavy = heaviest_path(split(root.node).terms if role == "address" else ((1, root.node),))
        pending, reads = [(root, use, role)], []
        for count, (term, user, used_as) in enumerate(pending):
            if count >= _MAX_TERMS and term.node not in heavy:
                self._provenance.stop_at(user)
                continue
            value, is_new = self._provenance.add(key_of(term), self._value(term), user, used_as)
            if not is_new:
                continue
            pending += [(Term(node, term.scope), value, how) for node, how in _operands(term.node, used_as)]
            if inner := passed_by_parent(term):
                pending.append((inner, value, "passed by the parent"))
            self._add_past(term, value, inner is not None)
            reads += [(term.node not in heavy, value)] if read_by(term.node) else []
        self.reads.extend(value for _, value in sorted(reads, key=lambda read: read[0]))

    def source(self, stack: Stack, scope: Scope, use: Value, wanted: Wanted, role: Role) -> None:
        """The lines that fed the access at `stack`. The launch's stack leads them on into the host."""
        if not self._provenance.has_room_behind(use):
            return
        sources, frames = self._records.sources, len(stack)
        self._host.steps(sources.feeding(stack + scope.launch_stack, wanted), use, role, frames)
        self._host.steps(sources.pointing(stack, wanted), use, role, frames)
        for guard in sources.guards(stack, scope.launch_stack):
            place = Place(guard.file, guard.line)
            check = Value(
                kind="operation", subject=guard, place=place, certainty="inferred", is_on_device=True
            )
            check, _ = self._provenance.add((guard, scope), check, use, "guard" if role == "index" else role)
            self._host.steps(guard.steps, check, "feeds", frames)

    def _value(self, term: Term) -> Value:
        node, places = term.node, self._records.places
        kind = _KINDS.get(type(node), "operation")
        value = Value(kind=kind, subject=term, certainty=node.certainty, is_on_device=True, pcs=node.pcs)
        if node.pcs and not isinstance(node, Argument | Builtin | Constant):
            lines = dict.fromkeys(places.device(pc) for pc in node.pcs[:_MAX_FOLDED])
            value.place, *others = lines
            value.other_lines = tuple(place for place in others if place.line and is_users(place.file))
        return value

    def _add_past(self, term: Term, value: Value, is_from_parent: bool) -> None:
        node, scope = term.node, term.scope
        if isinstance(node, Builtin) and node.name.endswith((".x", ".y", ".z")):
            self._host.dimensions(Dimensions(scope), value, "shaped the grid")
        if isinstance(node, Argument):
            slot = scope.slot(node.offset)
            self._host.launch(scope, value, "passed")
            if operand := scope.operand(slot):
                self._host.operand(operand, value, "feeds", slot.member)
            elif scope.launch and not self._records.places.library_call(scope.launch):
                self._host.unmatched(scope, value, "feeds")
        if isinstance(node, Argument | Load) and node.bits == 64 and not is_from_parent:
            buffer = classify(self._records, node.value, scope.moment).buffer
            if buffer:
                self._host.buffer(buffer, value, "buffer")


def _operands(node: Expression, role: Role) -> list[tuple[Expression, Role]]:
    if read := read_by(node):
        return [(read.address, "loaded from")]
    if isinstance(node, Turn):
        return [(node.condition, "bounds the loop")] if node.condition else []
    if isinstance(node, Operation) and node.operator == "select":
        return [*((chosen, "operand") for chosen in node.inputs[1:]), (node.inputs[0], "condition")]
    is_address = role in ("address", "loaded from", "passed by the parent") and isinstance(node, Sum)
    base = split(node).base if is_address else None

    def role_of(operand: Expression) -> Role:
        if base is None:
            return "operand"
        return "base" if operand is base else "address" if split(operand).base is base else "index"

    return [(o, role_of(o)) for o in node.operands if o is base or not isinstance(o, Constant)]
