"""The story of an address as a short tree: its parts, and where each of them came from."""

from dataclasses import replace
from itertools import groupby

from tracer.graph.declared import variable_of
from tracer.graph.pointers import Target, classify, passed_by_parent
from tracer.graph.scope import Scope, Term
from tracer.graph.stray_arguments import stray_arguments
from tracer.graph.suspects import telling_suspects
from tracer.graph.terms import heaviest_path, moved_from, signed, split, wrapped
from tracer.graph.writing import Writing
from tracer.report import quantities
from tracer.report.finding import Branch, Certainty
from tracer.report.phrases import Phrases
from tracer.sass.expression import Argument, Builtin, CallResult, Expression, Load, Opaque, Sum, Turn
from tracer.session.observed import HostWatch

_MAX_BRANCHES = 7
_MAX_HOPS = 3
_MAX_OPERATORS = 4


class Narrator:
    def __init__(self, phrases: Phrases) -> None:
        self._stopped = phrases.stopped
        self._phrases = phrases
        self._told: set[object] = set()

    def story(self) -> tuple[Branch, ...]:
        stopped, trace, scope = self._stopped, self._stopped.trace, self._stopped.scope
        if trace and scope:
            root = trace.root
            if root and not (isinstance(root, Opaque) and root.value is None):
                title = "address =" if trace.access else "failed because"
                return (self.value_story(title, Term(root, scope), trace.certainty),)
        return tuple(self._launch_story(suspect) for suspect in telling_suspects(stopped))

    def value_story(self, title: str, term: Term, certainty: Certainty) -> Branch:
        text = f"{title} {self._phrases.formulas(term.scope).definition(term.node)}"
        return Branch(text, certainty=certainty, children=self._parts(term, 0))

    def writer_story(self, writing: Writing) -> list[Branch]:
        return self._writing(writing, 0)

    def _launch_story(self, scope: Scope) -> Branch:
        formulas = self._phrases.formulas(scope)
        declared = {term.node.value for term in scope.pointers() if scope.signature}
        shown = {
            offset: scope.word(offset)
            for offset, value in scope.words(8).items()
            if (value and value in declared) or classify(self._stopped.records, value, scope.moment).buffer
        }
        strays = [stray.term for stray in stray_arguments(self._stopped.records, scope)]
        offsets = [term.node.offset for term in strays if isinstance(term.node, Argument)]
        scalars = [
            Argument(value=signed(value, 8 * size), bits=8 * size, certainty="observed", offset=offset)
            for size in (8, 4)
            for offset, value in scope.words(size).items()
            if offset - offset % 8 not in (*shown, *offsets) and _is_scalar(scope, offset, size)
        ]
        scalars.sort(key=lambda node: node.offset)
        values = ", ".join(
            f"{formulas.text(node)} = {formulas.value(node)}" for node in scalars[:_MAX_BRANCHES]
        )
        self._told.add(scope)
        others = [term for offset, term in shown.items() if offset not in offsets]
        children = [self._stray(term) for term in strays[:_MAX_BRANCHES]]
        children += [self._leaf(term, _MAX_HOPS) for term in others[:_MAX_BRANCHES]]
        shape = f"<<<{quantities.coordinates(scope.grid)}, {quantities.coordinates(scope.block)}>>>"
        return Branch(
            scope.name + shape,
            self._phrases.launched(scope),
            children=(*children, *([Branch(values)] if values else [])),
        )

    def _stray(self, term: Term) -> Branch:
        text = f"{self._phrases.text(term)} = {quantities.pointer(term.node.value)}, in no buffer"
        return Branch(text, self._phrases.detail(term))

    def _parts(self, root: Term, hops: int) -> tuple[Branch, ...]:
        """The base pointer first, then what moved it furthest, then the rest."""
        formulas, pieces = self._phrases.formulas(root.scope), split(root.node)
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
        formulas = self._phrases.formulas(scope)
        is_variable = variable_of(self._stopped.evidence.code, node) is not None
        name = self._phrases.text(term)
        if isinstance(node, Opaque):
            name = "?"
        elif formulas.result_name(node):
            name += f" = {formulas.definition(node)}"
        text, detail, children = f"{name} = {formulas.value(node)}", self._phrases.detail(term), []
        if isinstance(node, Argument) and scope not in self._told and (scope.launch or scope.parent):
            self._told.add(scope)
            detail += f", {self._phrases.launched(scope)}"
        if inner := passed_by_parent(term):
            spelled = self._phrases.formulas(inner.scope).definition(inner.node)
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
            target = classify(self._stopped.records, node.value, scope.moment)
            text = f"{name} = {quantities.pointer(node.value)}" if target.buffer else text
            text += self._extent(target, node)
            children += self._life(target)
        if isinstance(node, Load) and not is_variable and hops < _MAX_HOPS:
            children += self._writing(self._stopped.writer_of(node, scope), hops)
            holder = split(node.address).base
            if isinstance(holder, Load) and not variable_of(self._stopped.evidence.code, holder):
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
        return f", {f'byte {inset:,} of ' if inset else ''}{quantities.counted(target.size, 'byte')}"

    def _life(self, target: Target) -> list[Branch]:
        buffer = target.buffer
        if buffer is None or buffer.allocation.kind == "symbol":
            return []
        pooled = self._stopped.records.places.is_pool_block(buffer.allocation)
        life = [
            Branch(
                f"{'a pool block that may hold several arrays, ' if pooled else ''}allocated at "
                f"{self._phrases.called_at(buffer.allocation)}"
            )
        ]
        return life + ([Branch(f"freed at {self._phrases.called_at(buffer.freed)}")] if buffer.freed else [])

    def _passed_by(self, kernel: Writing) -> Branch:
        assert kernel.scope
        skip = kernel.passed_by
        return Branch(
            f"thread {quantities.coordinates(skip.thread)} of block {quantities.coordinates(skip.block)} "
            f"in {kernel.scope.name} left it alone"
            if skip
            else f"{kernel.scope.name} had not written it",
            self._phrases.launched(kernel.scope),
            "inferred",
            excerpt=self._stopped.records.places.device(skip.pc if skip else kernel.sites[0].pc),
        )

    def _writing(self, writing: Writing, hops: int) -> list[Branch]:
        store, scope = writing.store, writing.scope
        excerpt = None
        lines = {self._stopped.records.places.device(site.pc) for site in writing.sites}
        # A watch sees the launch, and not which of its stores.
        if store or (lines and not (writing.is_observed and len(lines) > 1)):
            excerpt = self._stopped.records.places.device(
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
            spelled = self._phrases.formulas(scope).definition(store.stored)
            load = moved_from(store.stored)
            onward = (self._leaf(Term(load, scope), hops + 1),) if load else ()
            thread = (
                f"block {quantities.coordinates(store.block)} thread {quantities.coordinates(store.thread)}"
            )
            children.append(Branch(f"stored {spelled}", f"in {thread}", "inferred", children=onward))
        children += [self._passed_by(kernel) for kernel in writing.skipped if kernel.sites][:1]
        earlier = self._writing(writing.earlier, hops + 1) if writing.earlier else []
        children += self._host_stores(writing.host_watch) if writing.host_watch else []
        certainty: Certainty | None = (
            "observed" if writing.is_observed else "inferred" if writing.event else None
        )
        branch = Branch(self._phrases.writer(writing), certainty=certainty, excerpt=excerpt)
        if writing.candidate and not writing.is_observed:
            earlier = [replace(other, text=f"or else {other.text}") for other in earlier[:1]] + earlier[1:]
            return [replace(branch, children=tuple(children)), *earlier]
        return [replace(branch, children=(*children, *earlier))]

    def _host_stores(self, watch: HostWatch) -> list[Branch]:
        """Latest first, with a run of copies as one branch."""
        branches = []
        for is_copy, run in groupby(watch.stores, lambda store: store.is_copy):
            places = [self._phrases.host_store(store) for store in run]
            if is_copy:
                where = ", from a copy at ".join(map(self._phrases.where, places))
                branches.append(Branch(f"copied on the host at {where}", certainty="observed"))
            else:
                texts = (
                    (f"{watch.value} was stored on the host at {self._phrases.where(place)}", place)
                    for place in places
                )
                branches += [Branch(text, certainty="observed", excerpt=place) for text, place in texts]
        ending = (
            [Branch(f"not followed further: {watch.problem}", certainty="unknown")] if watch.problem else []
        )
        return branches + ending


def _is_scalar(scope: Scope, offset: int, size: int) -> bool:
    """Whether these bytes are a whole argument or a whole named member, and not part of something opaque."""
    slot = scope.slot(offset)
    if slot.field:
        return (slot.field.offset, slot.field.size) == (slot.offset, size) and "[" not in slot.member
    return (offset, size) in scope.layout
