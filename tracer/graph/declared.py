"""The declared variables and types behind the leaves of an expression."""

from tracer.graph.scope import Scope, Slot
from tracer.graph.terms import ADDRESS_BANK, split
from tracer.sass.expression import Argument, Constant, Expression, Load
from tracer.session.code import Code, Variable
from tracer.session.signatures import Field
from tracer.source.type_names import name_in_symbol


def field_of(code: Code, scope: Scope, node: Expression) -> Field | None:
    """The declared type of an argument, or of something loaded through one."""
    if isinstance(node, Argument):
        return scope.slot(node.offset).field
    if not isinstance(node, Load):
        return None
    if slot := slot_read_by(scope, node):
        return slot.field
    parts, holder = split(node.address), holder_of(code, scope, node)
    if holder is None or not holder.pointee_size:
        return None
    if any(c % holder.pointee_size for c, term in parts.terms if not isinstance(term, Constant)):
        return None
    variable, at = variable_holding(code, node), node.address.value
    offset = (at - variable.address if variable and at is not None else parts.constant) % holder.pointee_size
    return next((f for f in holder.pointee if f.offset == offset and 8 * f.size == node.bits), None)


def slot_read_by(scope: Scope, load: Load) -> Slot | None:
    """An array inside an argument is indexed in constant bank 0, where the arguments lie."""
    if load.space != "constant" or load.bank or load.address.value is None or scope.function is None:
        return None
    offset = load.address.value - scope.function.parameter_base
    return scope.slot(offset) if any(0 <= offset - at < size for at, size in scope.layout) else None


def holder_of(code: Code, scope: Scope, load: Load) -> Field | None:
    """The type of the pointer that a load goes through, or of the variable that it reads."""
    base = split(load.address).base
    if variable := variable_holding(code, load) or (base and variable_of(code, base)):
        return scope.sources.layout(name_in_symbol(variable.name), variable.size)
    return field_of(code, scope, base) if base else None


def variable_of(code: Code, node: Expression) -> Variable | None:
    """The __device__ variable whose address this is."""
    if not isinstance(node, Constant) and not (isinstance(node, Load) and node.bank == ADDRESS_BANK):
        return None
    return next((v for v in code.variables if v.space == "global" and v.address == node.value), None)


def variable_holding(code: Code, load: Load) -> Variable | None:
    """The __constant__ or __shared__ variable that a load reads."""
    at = load.address.value
    candidates = (v for v in code.variables if v.space == load.space != "global")
    return next((v for v in candidates if at is not None and 0 <= at - v.address < v.size), None)
