"""Everything that the rules and the story need to know about one fault, worked out once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import takewhile

from tracer import sass
from tracer.graph.host_names import HostNames
from tracer.graph.places import Places, place_of, users_frames
from tracer.graph.reach import reach_of
from tracer.graph.scope import Scope
from tracer.graph.terms import nodes_of, split
from tracer.graph.writers import NO_RECORD, Writers, Writing
from tracer.report.finding import Place
from tracer.report.formulas import Formulas
from tracer.report.quantities import short_name
from tracer.sass.expression import Expression, Load, Operation
from tracer.sass.results import WarpTrace
from tracer.session.addresses import AddressMap
from tracer.session.code import INSTRUCTION_SIZE, Function
from tracer.session.device import Grid, Observation
from tracer.session.evidence import Evidence
from tracer.session.history import executed, suspect_launches
from tracer.session.ledger import FATAL_ERRORS, Allocation, Copy, Event, GraphLaunch, Launch, Memset
from tracer.session.memory import Memory, Space
from tracer.session.places import Dim3, Frame, Stack, is_users
from tracer.source import CopySite, Sources
from tracer.source.type_names import name_in_symbol

Progress = Callable[[str], object]
# Other warps only add a sentence, so they get a fraction of the effort.
_OTHER_WARP_BUDGET = 20_000


@dataclass(frozen=True)
class Term:
    """An expression, and the launch in which it was computed."""

    node: Expression
    scope: Scope


class Case:
    def __init__(self, evidence: Evidence, memory: Memory, progress: Progress) -> None:
        self.evidence = evidence
        self.memory = memory
        self.sources = Sources({file: text for file, text in evidence.sources.items() if is_users(file)})
        self.places = Places(evidence, self.sources)
        self._progress = progress
        self.addresses_at = AddressMap(evidence).before
        self.host_names = HostNames(self.places, self.sources, self.addresses_at)
        self.formulas = cache(lambda scope: Formulas(scope, evidence.code, memory, self._floats))
        self.writer_of = cache(self._writer_of)
        self.reach_of = cache(reach_of)
        self._scopes: dict[tuple[int, int | None], Scope] = {}
        self._writers = Writers(evidence, memory, self.places, self.scope_of, self.addresses_at)

    @property
    def events(self) -> Sequence[Event]:
        return self.evidence.ledger.events if self.evidence.ledger else ()

    @cached_property
    def surfacing_call(self) -> Event | None:
        """The call that got the error, or that was waiting for the GPU and would have."""
        after = min((scope.moment or 0 for scope in self.suspects), default=0)
        later = (e for e in self.events if e.number > after and not isinstance(e, Allocation))
        return next((event for event in later if event.result is None or event.result in FATAL_ERRORS), None)

    @property
    def exception(self) -> str:
        """Lower case and without hyphens, as its wording varies by release."""
        return self.evidence.stop.exception.lower().replace("-", " ") if self.evidence.stop else ""

    @cached_property
    def sighting(self) -> Observation | None:
        """The access as compute-sanitizer reported it."""
        observations = self.evidence.stop.observations if self.evidence.stop else []
        return next((seen for seen in observations if seen.by == "compute-sanitizer"), None)

    @cached_property
    def suspects(self) -> list[Scope]:
        """The launches that may have faulted, earliest first; one, when the GPU said which."""
        if self.evidence.stop and self.evidence.stop.grids:
            return [self._stopped_scope(self.evidence.stop.grids)]
        scopes = [self.scope_of(launch, replay) for launch, replay in suspect_launches(self.evidence)]
        if self.sighting:
            name = name_in_symbol(self.sighting.kernel)
            return [scope for scope in scopes if name_in_symbol(scope.symbol) == name][-1:] or scopes
        if assertion := self.evidence.assertion:
            name = name_in_symbol(assertion.function)
            return [scope for scope in scopes if name_in_symbol(scope.symbol) == name] or scopes
        return scopes

    @cached_property
    def distinct_suspects(self) -> list[Scope]:
        """The first launch of each kernel from each place."""
        first: dict[object, Scope] = {}
        for scope in self.suspects:
            first.setdefault((scope.symbol, scope.launch and scope.launch.stack), scope)
        return list(first.values())

    @property
    def common_suspect(self) -> Scope | None:
        return self.distinct_suspects[0] if len(self.distinct_suspects) == 1 else None

    @property
    def scope(self) -> Scope | None:
        return self.suspects[0] if len(self.suspects) == 1 else None

    @property
    def addresses(self) -> AddressMap:
        """As they stood when the faulting kernel was launched."""
        return self.addresses_at(self.scope.moment if self.scope else None)

    @cached_property
    def trace(self) -> WarpTrace | None:
        def progress(count: int) -> None:
            self._progress(f"re-executing the faulting warp: {count:,} instructions")

        stop, scope = self.evidence.stop, self.scope
        if stop and stop.warps and scope and scope.function:
            return sass.trace_warp(self.evidence, self.memory, self.addresses, 0, progress=progress)
        if self.sighting and self._sighted_pc and scope and scope.function and scope.launch:
            return sass.trace_thread(
                self.evidence,
                self.memory,
                self.addresses,
                kernel=scope.function,
                grid=scope.grid,
                block=scope.block,
                arguments=scope.arguments,
                shared_bytes=scope.launch.shared_bytes,
                block_index=self.sighting.block,
                thread=self.sighting.thread,
                pc=self._sighted_pc,
            )
        return None

    @cached_property
    def other_traces(self) -> list[WarpTrace]:
        if not self.evidence.stop or not self.trace or self.trace.instructions > _OTHER_WARP_BUDGET:
            return []
        return [
            sass.trace_warp(self.evidence, self.memory, self.addresses, index, budget=_OTHER_WARP_BUDGET)
            for index in range(1, len(self.evidence.stop.warps))
        ]

    @cached_property
    def site(self) -> tuple[int, tuple[int, ...]] | None:
        """The faulting instruction, and the calls that were open."""
        found = self.trace and (self.trace.access or self.trace.assertion)
        if found:
            return found.pc, found.callers
        stop = self.evidence.stop
        if not stop or not stop.warps:
            return (self._sighted_pc, ()) if self._sighted_pc else None
        warp = stop.warps[0]
        pc = warp.error_pc or next((lane.pc for lane in warp.lanes if lane.active), None)
        return (pc, tuple(address - INSTRUCTION_SIZE for address in warp.callers)) if pc else None

    @cached_property
    def _floats(self) -> set[Expression]:
        """The nodes that the fault's own arithmetic reads as floating point."""
        root = self.trace and self.trace.root
        operations = nodes_of(root, Operation) if root else []
        return {operand for node in operations if node.float_inputs for operand in node.inputs}

    @property
    def block(self) -> Dim3 | None:
        if self.trace and self.trace.access:
            return self.trace.access.block
        return self.evidence.stop.warps[0].block if self.evidence.stop and self.evidence.stop.warps else None

    @property
    def frames(self) -> Stack:
        if self.site:
            return self.places.device_stack(*self.site)
        printed = self.evidence.assertion
        if printed is None or any(scope.launch and self.is_library(scope.launch) for scope in self.suspects):
            return ()
        file = next(
            (file for file in self.evidence.sources if file.endswith(f"/{printed.file}")), printed.file
        )
        return (Frame(printed.function, file, printed.line),)

    @cached_property
    def place(self) -> Place:
        """The innermost line of the user's own: in the kernel, or else the library call that ran it."""
        frames, launch = users_frames(self.frames), self.common_suspect and self.common_suspect.launch
        if not frames and launch and (self.is_library(launch) or any(frame.line for frame in self.frames)):
            frames = users_frames(self.places.host_stack(launch))
        return place_of(next(iter(frames or self.frames), Frame()))

    @property
    def library_call(self) -> str | None:
        """The operator or library function that made the faulting launch."""
        return self.places.library_call(self.scope.launch) if self.scope and self.scope.launch else None

    def is_library(self, launch: Launch) -> bool:
        """Whether a CUDA library or a Python framework made the launch."""
        from_python = any(frame.language == "python" for frame in self.places.host_stack(launch))
        return from_python or self.places.library_call(launch) is not None

    def scope_of(self, launch: Launch, replay: GraphLaunch | None) -> Scope:
        key = launch.number, replay.number if replay else None
        if key not in self._scopes:
            self._scopes[key] = Scope(
                symbol=launch.kernel,
                function=self._function_named(launch.kernel),
                grid=launch.grid,
                block=launch.block,
                arguments=launch.arguments,
                launch=launch,
                replay=replay,
                signature=self.evidence.signatures.get(launch.kernel, ()),
                name_of_pointer=partial(self.host_names.of_pointer, launch),
                sources=self.sources,
                places=self.places,
            )
        return self._scopes[key]

    def text(self, term: Term) -> str:
        """A loaded value goes by the element that it came from."""
        node, formulas = term.node, self.formulas(term.scope)
        if isinstance(node, Load) and not formulas.variable_of(node):
            return formulas.element(node)
        return formulas.text(node)

    def copy_site(self, copy: Copy | Memset) -> CopySite | None:
        """A line such as `x, y = x.cuda(), y.cuda()` makes its copies in order."""
        sites, place = self.sources.copies(self.places.host_stack(copy)), self.places.host(copy)
        before = (e for e in reversed(self.events) if e.number < copy.number and isinstance(e, Copy | Launch))
        on_its_line = takewhile(lambda e: isinstance(e, Copy) and self.places.host(e) == place, before)
        return sites[len(list(on_its_line)) % len(sites)] if len(sites) > 1 else next(iter(sites), None)

    def _writer_of(self, load: Load, scope: Scope) -> Writing:
        address, base = load.address.value, split(load.address).base
        formulas = self.formulas(scope)
        variable = formulas.variable_holding(load)
        if address is None:
            return Writing(kind="unknown", reason="its address is unknown")
        self._progress("looking for the last writer of a loaded value")
        size = max(load.bits // 8, 1)
        if load.space == "shared" and self.block and scope is self.scope:
            return self._writers.in_block(scope, self.block, address, size, load.value)
        if load.space == "constant" and variable:
            name = name_in_symbol(variable.name)
            symbols = (e for e in self.events if isinstance(e, Allocation) and e.name)
            symbol = next((s for s in symbols if name_in_symbol(s.name or "") == name), None)
            if symbol is None:
                return Writing(
                    kind="initial" if self.evidence.ledger else "unknown", variable=name, reason=NO_RECORD
                )
            address, base = symbol.address + address - variable.address, None
        elif load.space != "global":
            return Writing(kind="unknown", reason=f"{load.space} memory keeps no record of its writers")
        writing = self._writers.last(address, size, load.value, scope, base.value if base else None)
        if scope is not self.scope:
            return writing
        return replace(writing, overwriter=self._writers.overtaking(address, scope))

    @cached_property
    def _sighted_pc(self) -> int | None:
        """The sanitizer counts from the start of the kernel, unless the function has a section of its own."""
        seen, kernel = self.sighting, self.scope.function if self.scope else None
        if seen is None or kernel is None:
            return None
        named = (
            f for f in self.evidence.code.functions if short_name(f.name) == short_name(seen.function or "")
        )
        return next(named, kernel).address + seen.offset

    def _function_named(self, symbol: str) -> Function | None:
        return next((f for f in self.evidence.code.functions if f.symbol == symbol), None)

    def _stopped_scope(self, grids: list[Grid]) -> Scope:
        grid, *ancestors = grids
        function = self.evidence.code.function_at(grid.entry) if grid.entry else None
        size = sum(function.parameters[-1]) if function and function.parameters else 0
        read = self.memory.read(
            Space("constant", grid=grid.id), function.parameter_base if function else 0, size
        )
        arguments = read if isinstance(read, bytes) else b""
        if not ancestors and (found := self._launch_of(grid, arguments)):
            return self.scope_of(*found)
        parent = self._stopped_scope(ancestors) if ancestors else None
        scope = Scope(
            symbol=grid.name,
            function=function,
            grid=grid.grid,
            block=grid.block,
            arguments=arguments,
            parent=parent,
            signature=self.evidence.signatures.get(grid.name, ()),
            sources=self.sources,
            places=self.places,
        )
        if parent and parent.function and parent.arguments and arguments:
            self._progress("re-executing the parent kernel")
            scope.device_launch = sass.find_device_launch(
                self.evidence,
                self.memory,
                self.addresses_at(parent.moment),
                parent=parent.function,
                grid=parent.grid,
                block=parent.block,
                arguments=parent.arguments,
                child_arguments=arguments,
            )
        return scope

    def _launch_of(self, grid: Grid, arguments: bytes) -> tuple[Launch, GraphLaunch | None] | None:
        """Of launches that look the same, the first that had not been seen to end: later ones never ran."""

        def matches(launch: Launch) -> bool:
            same = all(
                launch.arguments[at : at + size] == arguments[at : at + size] for at, size in launch.layout
            )
            shape = (launch.kernel, launch.grid, launch.block) == (grid.name, grid.grid, grid.block)
            return shape and (same or not arguments)

        older = ((event, replay) for event, replay in executed(self.evidence) if isinstance(event, Launch))
        for candidates in (suspect_launches(self.evidence), older):
            if found := next((pair for pair in candidates if matches(pair[0])), None):
                return found
        return None
