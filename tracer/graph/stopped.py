"""The GPU at the fault: which launch it was, where it stood, and what re-execution made of it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from operator import lt

from tracer import sass
from tracer.graph.declared import variable_holding
from tracer.graph.kernel_stores import relaunch_of
from tracer.graph.places import place_of, users_frames
from tracer.graph.records import Records
from tracer.graph.scope import Scope, Term
from tracer.graph.terms import split, walk
from tracer.graph.writers import NO_RECORD, Writers
from tracer.graph.writing import Writing
from tracer.sass.expression import Load
from tracer.sass.results import WarpTrace
from tracer.session.addresses import AddressMap, Buffer
from tracer.session.bounds import CHECKER
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import Grid, Observation
from tracer.session.ledger import (
    ASSERT_ERROR,
    FATAL_ERRORS,
    Allocation,
    Event,
    GraphLaunch,
    Launch,
    SlackWrite,
)
from tracer.session.memory import Space
from tracer.session.places import Dim3, Frame, Place, Stack, python_lines
from tracer.session.tensors import Module
from tracer.source.type_names import name_in_symbol, short_name

SUSPECTS_EXAMINED = 16  # the last ones
# Other warps only add a sentence, so they get a fraction of the effort.
_OTHER_WARP_BUDGET, _OTHER_WARP_TERMS = 3_000, 150


class Stopped:
    def __init__(self, records: Records) -> None:
        self.records = records
        self.evidence = records.evidence
        self.writer_of = cache(self._writer_of)
        self.writers = Writers(records)

    @cached_property
    def surfacing_call(self) -> Event | None:
        """The call that got the error, or that was waiting for the GPU and would have."""
        after = min((scope.moment or 0 for scope in self.suspects), default=0)
        later = (e for e in self.records.events if e.number > after and not isinstance(e, Allocation))
        return next((event for event in later if event.result is None or event.result in FATAL_ERRORS), None)

    @property
    def exception(self) -> str:
        """Lower case and without hyphens, as its wording varies by release."""
        return self.evidence.stop.exception.lower().replace("-", " ") if self.evidence.stop else ""

    @property
    def is_assertion(self) -> bool:
        if self.exception or (self.trace and self.trace.assertion):
            return "assert" in self.exception or bool(self.trace and self.trace.assertion)
        if self.evidence.assertion or (self.evidence.operators and self.evidence.operators.is_explained):
            return True
        return any(event.result == ASSERT_ERROR for event in self.records.events)

    @cached_property
    def sighting(self) -> Observation | None:
        """The access as compute-sanitizer reported it, or as the bounds check computed it."""
        observations = self.evidence.stop.observations if self.evidence.stop else []
        return next((seen for seen in observations if seen.by in ("compute-sanitizer", CHECKER)), None)

    @cached_property
    def suspects(self) -> list[Scope]:
        """The launches that may have faulted, earliest first; one, when the GPU said which."""
        if self.evidence.stop and self.evidence.stop.grids:
            return [self._stopped_scope(self.evidence.stop.grids)]
        scopes = [self.records.scope_of(launch, replay) for launch, replay in self.records.suspect_launches]
        if self.sighting:
            name = name_in_symbol(self.sighting.kernel)
            scopes = [scope for scope in scopes if name_in_symbol(scope.symbol) == name][-1:] or scopes
        for test in self._tests_of_suspects():
            scopes = list(filter(test, scopes)) or scopes
        return scopes

    def _tests_of_suspects(self) -> Iterator[Callable[[Scope], bool]]:
        """A test that no launch passes says nothing: an assertion may name a function within the kernel."""
        if assertion := self.evidence.assertion:
            yield lambda scope: name_in_symbol(scope.symbol) == name_in_symbol(assertion.function)
        if seen := assertion or self.sighting:
            yield lambda scope: all(map(lt, (*seen.block, *seen.thread), (*scope.grid, *scope.block)))
        if call := self.evidence.operators and self.evidence.operators.call:
            yield lambda scope: call.has_users_lines_of(scope.launch_stack)
            yield lambda scope: python_lines(call.stack[:1]) <= python_lines(scope.launch_stack)
            yield lambda scope: call.operator in self._operator_names(scope)

    def _operator_names(self, scope: Scope) -> tuple[str, str]:
        """What the rerun would call the launch, as a Triton kernel and as an operator."""
        called = self.records.places.library_call(scope.launch) if scope.launch else None
        return f"triton::{scope.name}", (called or "").removeprefix("aten::")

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
    def moment(self) -> int | None:
        return self.scope.moment if self.scope else None

    @property
    def addresses(self) -> AddressMap:
        """As they stood when the faulting kernel was launched."""
        return self.records.addresses_at(self.moment)

    @cached_property
    def trace(self) -> WarpTrace | None:
        def progress(count: int) -> None:
            self.records.progress(f"re-executing the faulting warp: {count:,} instructions")

        stop, scope = self.evidence.stop, self.scope
        if stop and stop.warps and scope and scope.function:
            return sass.trace_warp(self.evidence, self.records.memory, self.addresses, 0, progress=progress)
        if self.sighting and self._sighted_pc and scope and scope.function and scope.launch:
            return sass.trace_thread(
                relaunch_of(self.records, scope, scope.function),
                self.evidence,
                self.addresses,
                block_index=self.sighting.block,
                thread=self.sighting.thread,
                pc=self._sighted_pc,
            )
        return None

    @property
    def root(self) -> Term | None:
        """The faulting address, or the condition that failed an assertion."""
        root = self.trace and self.trace.root
        return Term(root, self.scope) if root and self.scope else None

    @cached_property
    def slack_write(self) -> tuple[SlackWrite, Buffer] | None:
        """A store that changed the padding of a buffer, and did not fault."""
        events = () if self.evidence.stop else self.records.events
        write = next((event for event in events if isinstance(event, SlackWrite)), None)
        owners = (e for e in events if write and isinstance(e, Allocation) and e.number == write.allocation)
        return next(((write, Buffer(owner)) for owner in owners if write), None)

    @cached_property
    def other_traces(self) -> list[WarpTrace]:
        access = self.trace.access if self.trace else None
        roots = (access.address, *access.guards) if access else ()
        if sum(1 for root in roots for _ in walk(root)) > _OTHER_WARP_TERMS:
            return []
        if not self.evidence.stop or not self.trace or self.trace.instructions > _OTHER_WARP_BUDGET:
            return []
        return [
            sass.trace_warp(
                self.evidence, self.records.memory, self.addresses, index, budget=_OTHER_WARP_BUDGET
            )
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

    @property
    def block(self) -> Dim3 | None:
        if self.trace and self.trace.access:
            return self.trace.access.block
        return self.evidence.stop.warps[0].block if self.evidence.stop and self.evidence.stop.warps else None

    @property
    def frames(self) -> Stack:
        if self.site:
            return self.records.places.device_stack(*self.site)
        printed = self.evidence.assertion
        if printed is None or any(
            scope.launch and self.records.is_library(scope.launch) for scope in self.suspects
        ):
            return ()
        file = next(
            (file for file in self.evidence.sources if file.endswith(f"/{printed.file}")), printed.file
        )
        return (Frame(printed.function, file, printed.line),)

    @cached_property
    def place(self) -> Place:
        """The innermost line of the user's own: in the kernel, or else the library call that ran it."""
        frames, launch = users_frames(self.frames), self.common_suspect and self.common_suspect.launch
        if (
            not frames
            and launch
            and (self.records.is_library(launch) or any(frame.line for frame in self.frames))
        ):
            frames = users_frames(self.records.places.host_stack(launch))
        if not frames and self.evidence.operators and self.evidence.operators.call:
            frames = users_frames(self.evidence.operators.call.stack)
        return place_of(next(iter(frames or self.frames), Frame()))

    @property
    def library_call(self) -> str | None:
        """The operator or library function that made the faulting launch."""
        return (
            self.records.places.library_call(self.scope.launch) if self.scope and self.scope.launch else None
        )

    @cached_property
    def module(self) -> Module | None:
        """The `torch.nn.Module` that made the faulting launch. A rerun sees inside compiled code too."""
        if (seen := self.evidence.operators) and seen.call and seen.call.module:
            return seen.call.module
        return self.records.modules.running(self.common_suspect.launch_stack) if self.common_suspect else None

    def _writer_of(self, load: Load, scope: Scope) -> Writing:
        address, base = load.address.value, split(load.address).base
        variable = variable_holding(self.evidence.code, load)
        if address is None:
            return Writing(kind="unknown", reason="its address is unknown")
        self.records.progress("looking for the last writer of a loaded value")
        size = max(load.bits // 8, 1)
        if load.space == "shared" and self.block and scope is self.scope:
            return self.writers.in_block(scope, self.block, address, size, load.value)
        if load.space == "constant" and variable:
            name = name_in_symbol(variable.name)
            symbols = (e for e in self.records.events if isinstance(e, Allocation) and e.name)
            symbol = next((s for s in symbols if name_in_symbol(s.name or "") == name), None)
            if symbol is None:
                return Writing(
                    kind="initial" if self.evidence.ledger else "unknown", variable=name, reason=NO_RECORD
                )
            address, base = symbol.address + address - variable.address, None
        elif load.space != "global":
            return Writing(kind="unknown", reason=f"{load.space} memory keeps no record of its writers")
        writing = self.writers.last(address, size, load.value, scope, base.value if base else None)
        if scope is not self.scope:
            return writing
        return replace(writing, overwriter=self.writers.overtaking(address, scope))

    @cached_property
    def _sighted_pc(self) -> int | None:
        """The sanitizer counts from the start of the kernel, unless the function has a section of its own."""
        seen, kernel = self.sighting, self.scope.function if self.scope else None
        if seen is None or kernel is None:
            return None
        if seen.function is None:
            return kernel.address + seen.offset
        named = (f for f in self.evidence.code.functions if short_name(f.name) == short_name(seen.function))
        return next(named, kernel).address + seen.offset

    def _stopped_scope(self, grids: list[Grid]) -> Scope:
        grid, *ancestors = grids
        function = self.evidence.code.function_at(grid.entry) if grid.entry else None
        size = sum(function.parameters[-1]) if function and function.parameters else 0
        read = self.records.memory.read(
            Space("constant", grid=grid.id), function.parameter_base if function else 0, size
        )
        arguments = read if isinstance(read, bytes) else b""
        if not ancestors and (found := self._launch_of(grid, arguments)):
            return self.records.scope_of(*found)
        parent = self._stopped_scope(ancestors) if ancestors else None
        scope = Scope(
            symbol=grid.name,
            function=function,
            grid=grid.grid,
            block=grid.block,
            arguments=arguments,
            parent=parent,
            signature=self.evidence.signatures.get(grid.name, ()),
            is_in_a_buffer=partial(self.records.is_in_a_buffer, parent.moment if parent else None),
            sources=self.records.sources,
            places=self.records.places,
        )
        if parent and parent.function and parent.arguments and arguments:
            self.records.progress("re-executing the parent kernel")
            scope.device_launch = sass.find_device_launch(
                self.evidence,
                self.records.memory,
                self.records.addresses_at(parent.moment),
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

        older = ((event, replay) for event, replay in self.records.executed if isinstance(event, Launch))
        for candidates in (self.records.suspect_launches, older):
            if found := next((pair for pair in candidates if matches(pair[0])), None):
                return found
        return None
