"""The story of an address as a short tree: its parts, and where each of them came from."""

from dataclasses import replace

from tracer.provenance import wording
from tracer.provenance.case import Case, Term
from tracer.provenance.finding import Branch, Certainty, Place
from tracer.provenance.places import place_of, users_frames
from tracer.provenance.pointers import Target, classify, passed_by_parent
from tracer.provenance.rules.ledger import pointer_arguments
from tracer.provenance.scope import Scope
from tracer.provenance.terms import heaviest_path, moved_from, signed, split, wrapped
from tracer.provenance.writers import Writing
from tracer.sass.expression import Argument, Builtin, CallResult, Expression, Load, Opaque, Sum, Turn
from tracer.session.ledger import Allocation, Call, Copy, Event, Free, GraphLaunch, Launch, Limit, Memset

_MAX_BRANCHES = 7
_MAX_HOPS = 3
_MAX_OPERATORS = 4
_MAX_OPERAND_CHARACTERS = 40


class Narrator:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._home = case.place.file
        self._kernel = place_of(case.frames[-1]).function if case.frames else None
        self._told: set[object] = set()

    def story(self) -> tuple[Branch, ...]:
        case, trace, scope = self._case, self._case.trace, self._case.scope
        if trace and scope:
            root = trace.access.address if trace.access else trace.assertion and trace.assertion.condition
            if root and not (isinstance(root, Opaque) and root.value is None):
                title = "address =" if trace.access else "failed because"
                return (self.value_story(title, Term(root, scope), trace.certainty),)
        return tuple(self._launch_story(suspect) for suspect in case.suspects[-3:])

    def value_story(self, title: str, term: Term, certainty: Certainty) -> Branch:
        text = f"{title} {self._case.formulas(term.scope).definition(term.node)}"
        return Branch(text, certainty=certainty, children=self._parts(term, 0))

    def detail(self, term: Term) -> str:
        node, scope = term.node, term.scope
        place = self._case.places.device(node.pcs[0]) if node.pcs else None
        at = f" at {self.where(place)}" if place else ""
        if isinstance(node, Argument):
            slot = scope.slot(node.offset)
            operand = scope.operand(slot)
            passed = f" ({operand.text})" if operand and not slot.name.startswith(operand.text) else ""
            if operand and len(operand.text) > _MAX_OPERAND_CHARACTERS:
                passed = ""
            return f"{slot.position}{passed or self._equal_operand(term, slot.is_named)}"
        if isinstance(node, Turn) and self._is_recursive():
            return "calls that were open"
        if isinstance(node, Turn):
            loop = (
                place
                and place.file
                and place.line
                and self._case.sources.loop_variable(place.file, place.line)
            )
            return (
                f"turns done by the loop over {loop[0]} at line {loop[1]}"
                if loop
                else f"turns done by the loop{at}"
            )
        if isinstance(node, Sum) and wrapped(node):
            return f"wrapped from {node.exact}{at}"
        if isinstance(node, Opaque):
            return node.reason
        return "" if isinstance(node, Builtin) else ("loaded" if isinstance(node, Load) else "computed") + at

    def where(self, place: Place) -> str:
        if not place.line and place.offset is not None and place.function == self._kernel:
            return f"offset {place.offset:#x}"
        return f"line {place.line}" if place.line and place.file == self._home else str(place)

    def called_at(self, event: Event) -> str:
        """The user's line, and its caller when that line is in a helper."""
        places = self._case.places
        frames = [place_of(frame) for frame in users_frames(places.host_stack(event))]
        library = places.library_call(event)
        through = f", through `{library}`" if library else ""
        if len(frames) < 2 or frames[1].function in ("<module>", frames[0].function):
            return self.where(places.host(event)) + through
        return (
            f"{self.where(frames[0])} in {frames[0].function}, called from {self.where(frames[1])}{through}"
        )

    def event(self, event: Event) -> str:
        match event:
            case Allocation(result=failure) if failure:
                return f"failed allocation of {wording.amount(event.size)}"
            case Allocation():
                kind = "" if event.kind == "device" else f"{event.kind} "
                return f"{kind}allocation of {wording.amount(event.size)}"
            case Copy():
                direction = {
                    "to-device": " to the GPU",
                    "to-host": " to the host",
                    "on-device": " on the GPU",
                }
                return (
                    f"copy of {wording.amount(event.size * event.rows)}{direction.get(event.direction, '')}"
                )
            case Memset():
                return f"memset of {wording.amount(event.size * event.rows)} to {event.value:#x}"
            case Launch():
                return f"launch of {self._case.scope_of(event, None).name}"
            case Limit():
                return f"limit set to {wording.amount(event.value)}"
            case GraphLaunch():
                return "replay of a graph"
            case Free():
                return "free"
        return self._case.places.runtime_call(event) if isinstance(event, Call) else event.api

    def writer(self, writing: Writing) -> str:
        event, verb = writing.event, "possibly written" if writing.candidate else "last written"
        if writing.operator and event:
            place = self.where(self._case.places.host(event))
            return f"{'moved' if writing.moved else 'made'} by `{writing.operator}` at {place}"
        if writing.store and writing.store.space == "shared":
            return f"{verb} by another thread of the block"
        if writing.scope:
            return f"{verb} by {writing.scope.name}, {self._launched(writing.scope)}"
        if isinstance(event, Copy):
            site = self._case.copy_site(event)
            source = f" from {site.source.text}" if site and site.source else ""
            return f"{verb} by a {self.event(event)}{source} at {self.called_at(event)}"
        if event:
            return f"{verb} by a {self.event(event)} at {self.called_at(event)}"
        if writing.kind == "unknown":
            return f"writer unknown: {writing.reason}"
        text = "never written since it was allocated" if writing.kind == "nothing" else "its initial value"
        if (fill := writing.nearest_fill) and writing.buffer:
            start = fill.destination - writing.buffer.start
            end = start + fill.size + (fill.rows - 1) * fill.destination_pitch
            text += (
                f"; the call at {self.called_at(fill)} filled bytes {start:,} to {end:,} of "
                f"{writing.buffer.size:,}"
            )
        return text

    def _is_recursive(self) -> bool:
        access = self._case.trace.access if self._case.trace else None
        return (
            access is not None and access.space == "local" and len(set(access.callers)) < len(access.callers)
        )

    def _equal_operand(self, term: Term, is_named: bool) -> str:
        """A library does not name its kernel's arguments, but its caller may have passed the same number."""
        call = [] if is_named else self._case.sources.call(term.scope.launch_stack)
        operands = [operand for operand in call if not operand.text.isdigit()]
        same = list(
            dict.fromkeys(o.text for o in operands if o.number == term.node.value not in (None, 0, 1))
        )
        return f" (equals {wording.listed(same)})" if same else ""

    def _launched(self, scope: Scope) -> str:
        if scope.launch and scope.replay:
            return (
                f"captured into a graph at {self.called_at(scope.launch)}, "
                f"replayed at {self.called_at(scope.replay)}"
            )
        if scope.launch:
            return f"launched at {self.called_at(scope.launch)}"
        made = scope.device_launch
        if made and scope.parent:
            place = self.where(self._case.places.device(made.pc, made.callers))
            return f"launched at {place} by thread {wording.coordinates(made.thread)} of {scope.parent.name}"
        return f"launched by {scope.parent.name}" if scope.parent else "its launch was not recorded"

    def _launch_story(self, scope: Scope) -> Branch:
        addresses, formulas = self._case.addresses_at(scope.moment), self._case.formulas(scope)
        declared = {term.node.value for term in pointer_arguments(scope) if scope.signature}
        shown = {
            offset: Term(Argument(value=value, bits=64, certainty="observed", offset=offset), scope)
            for offset, value in scope.words(8).items()
            if (value and value in declared) or classify(self._case, value, addresses).buffer
        }
        scalars = [
            Argument(value=signed(value, 8 * size), bits=8 * size, certainty="observed", offset=offset)
            for size in (8, 4)
            for offset, value in scope.words(size).items()
            if offset - offset % 8 not in shown and _is_scalar(scope, offset, size)
        ]
        scalars.sort(key=lambda node: node.offset)
        values = ", ".join(
            f"{formulas.text(node)} = {formulas.value(node)}" for node in scalars[:_MAX_BRANCHES]
        )
        self._told.add(scope)
        children = [self._leaf(term, _MAX_HOPS) for term in list(shown.values())[:_MAX_BRANCHES]]
        shape = f"<<<{wording.coordinates(scope.grid)}, {wording.coordinates(scope.block)}>>>"
        return Branch(
            scope.name + shape,
            self._launched(scope),
            children=(*children, *([Branch(values)] if values else [])),
        )

    def _parts(self, root: Term, hops: int) -> tuple[Branch, ...]:
        """The base pointer first, then what moved it furthest, then the rest."""
        formulas, pieces = self._case.formulas(root.scope), split(root.node)
        first = [*filter(None, [pieces.base]), *heaviest_path(pieces.terms)]
        spelled = formulas.parts(root.node)
        nodes = list(dict.fromkeys([*(node for node in first if node in spelled), *spelled]))
        branches: list[Branch] = []
        plain = []
        for node in nodes:
            name = formulas.variable_name(node)
            key = (root.scope, formulas.text(node), node.value)
            if key in self._told or (node is root.node and isinstance(node, Sum) and not name):
                continue
            if name or isinstance(node, Builtin):
                self._told.add(key)
                if formulas.text(node) not in ("stack", "shared"):
                    plain.append(f"{formulas.text(node)} = {formulas.value(node)}")
            elif (
                isinstance(node, Argument | Load | Turn | CallResult | Opaque)
                or wrapped(node)
                or formulas.result_name(node)
            ):
                self._told.add(key)
                if len(branches) < _MAX_BRANCHES:
                    branches.append(self._leaf(Term(node, root.scope), hops))
        return (*branches, *([Branch(", ".join(plain))] if plain else []))

    def _leaf(self, term: Term, hops: int) -> Branch:
        node, scope = term.node, term.scope
        formulas = self._case.formulas(scope)
        is_variable = formulas.variable_of(node) is not None
        name = self._case.text(term)
        if isinstance(node, Opaque):
            name = "?"
        elif formulas.result_name(node):
            name += f" = {formulas.definition(node)}"
        text, detail, children = f"{name} = {formulas.value(node)}", self.detail(term), []
        if isinstance(node, Argument) and scope not in self._told and (scope.launch or scope.parent):
            self._told.add(scope)
            detail += f", {self._launched(scope)}"
        if inner := passed_by_parent(term):
            spelled = self._case.formulas(inner.scope).definition(inner.node)
            if inner.node.operands:
                children.append(
                    Branch(
                        f"= {spelled}",
                        f"in {inner.scope.name}",
                        "inferred",
                        children=self._parts(inner, hops),
                    )
                )
        elif node.bits == 64 and isinstance(node, Argument | Load):
            target = classify(self._case, node.value, self._case.addresses_at(scope.moment))
            text += self._extent(target, node)
            children += self._life(target)
        if isinstance(node, Load) and not is_variable and hops < _MAX_HOPS:
            children += self._writing(self._case.writer_of(node, scope), hops)
            holder = split(node.address).base
            if isinstance(holder, Load) and not formulas.variable_of(holder):
                children.append(self._leaf(Term(holder, scope), hops + 1))
        certainty = node.certainty if node.certainty in ("inferred", "unknown") and not hops else None
        return Branch(
            text, "a __device__ variable" if is_variable else detail, certainty, children=tuple(children)
        )

    def _extent(self, target: Target, node: Expression) -> str:
        if target.kind == "host":
            return f", {'like ' if target.by_appearance else ''}host {target.region}"
        if target.kind not in ("live", "freed", "outside"):
            return ""
        inset = (node.value or 0) - target.start
        return f", {f'byte {inset:,} of ' if inset else ''}{wording.counted(target.size, 'byte')}"

    def _life(self, target: Target) -> list[Branch]:
        buffer = target.buffer
        if buffer is None or buffer.allocation.kind == "symbol":
            return []
        pooled = self._case.is_pool_block(buffer)
        life = [
            Branch(
                f"{'a pool block that may hold several arrays, ' if pooled else ''}allocated at "
                f"{self.called_at(buffer.allocation)}"
            )
        ]
        return life + ([Branch(f"freed at {self.called_at(buffer.freed)}")] if buffer.freed else [])

    def _passed_by(self, kernel: Writing) -> Branch:
        assert kernel.scope
        skip = kernel.passed_by
        who = (
            f"thread {wording.coordinates(skip.thread)} of block {wording.coordinates(skip.block)} in "
            if skip
            else ""
        )
        return Branch(
            f"{who}{kernel.scope.name} left it alone",
            self._launched(kernel.scope),
            "inferred",
            excerpt=self._case.places.device(skip.pc if skip else kernel.sites[0].pc),
        )

    def _writing(self, writing: Writing, hops: int) -> list[Branch]:
        store, scope = writing.store, writing.scope
        excerpt = None
        if store or writing.sites:
            excerpt = self._case.places.device(
                *((store.pc, store.callers) if store else (writing.sites[0].pc,))
            )
        if writing.event and (writing.event.number, store) in self._told:
            return []
        self._told.add((writing.event.number, store) if writing.event else None)
        inputs = writing.inputs[:1] if hops < _MAX_OPERATORS else ()
        children = [
            replace(branch, text=f"its input was {branch.text}")
            for source in inputs
            for branch in self._writing(source, hops + 1)
        ]
        if (
            store
            and store.stored
            and store.stored.value is not None
            and scope
            and store.stored.operands
            and hops < _MAX_HOPS
        ):
            spelled = self._case.formulas(scope).definition(store.stored)
            load = moved_from(store.stored)
            onward = (self._leaf(Term(load, scope), hops + 1),) if load else ()
            thread = f"block {wording.coordinates(store.block)} thread {wording.coordinates(store.thread)}"
            children.append(Branch(f"stored {spelled}", f"in {thread}", "inferred", children=onward))
        children += [self._passed_by(kernel) for kernel in writing.skipped if kernel.sites][:1]
        earlier = self._writing(writing.earlier, hops + 1) if writing.earlier else []
        if writing.candidate:
            earlier = [replace(branch, text=f"or else {branch.text}") for branch in earlier[:1]] + earlier[1:]
            return [Branch(self.writer(writing), excerpt=excerpt, children=tuple(children)), *earlier]
        return [Branch(self.writer(writing), excerpt=excerpt, children=(*children, *earlier))]


def _is_scalar(scope: Scope, offset: int, size: int) -> bool:
    """Whether these bytes are a whole argument or a whole named member, and not part of something opaque."""
    slot = scope.slot(offset)
    if slot.field:
        return (slot.field.offset, slot.field.size) == (slot.offset, size) and "[" not in slot.member
    return (offset, size) in scope.layout
