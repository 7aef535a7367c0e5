"""A session's evidence, with the lookups that do not depend on which launch faulted."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import takewhile

from tracer import sass
from tracer.graph.host_names import HostNames
from tracer.graph.line_values import SeenLines
from tracer.graph.modules import Modules
from tracer.graph.observations import Observations
from tracer.graph.places import Places, users_frames
from tracer.graph.scope import Scope
from tracer.graph.tensors import Tensors
from tracer.sass.results import StoreSite
from tracer.session.addresses import AddressMap
from tracer.session.code import Function
from tracer.session.evidence import Evidence
from tracer.session.history import executed, suspect_launches
from tracer.session.ledger import AnyEvent, Copy, Event, GraphLaunch, Launch, Limit, Memset
from tracer.session.memory import Memory
from tracer.session.order import Order
from tracer.session.places import Stack, is_from_python, is_users
from tracer.source import CopySite, Sources

STACK_LIMIT, HEAP_LIMIT = 0, 2  # as CUlimit numbers them


class Records:
    def __init__(self, evidence: Evidence, memory: Memory, progress: Callable[[str], object]) -> None:
        self.evidence = evidence
        self.memory = memory
        self.progress = progress
        self.sources = Sources({file: text for file, text in evidence.sources.items() if is_users(file)})
        self.places = Places(evidence, self.sources)
        self.addresses_at = AddressMap(evidence).before
        self.observations = Observations(evidence, memory)
        self.modules = Modules(evidence)
        self.tensors = Tensors(evidence, self.places, self.modules, self.addresses_at)
        self.host_names = HostNames(self.places, self.sources, self.tensors, self.addresses_at)
        self._store_sites: dict[tuple[str, int], list[StoreSite]] = {}
        self._scopes: dict[tuple[int, int | None], Scope] = {}

    @property
    def events(self) -> Sequence[Event]:
        return self.evidence.ledger.events if self.evidence.ledger else ()

    @cached_property
    def order(self) -> Order:
        return Order(self.evidence.ledger, self.addresses_at(None))

    @cached_property
    def executed(self) -> list[tuple[AnyEvent, GraphLaunch | None]]:
        """Latest first."""
        return list(executed(self.evidence))

    @cached_property
    def suspect_launches(self) -> list[tuple[Launch, GraphLaunch | None]]:
        return suspect_launches(self.evidence)

    @cached_property
    def seen_lines(self) -> SeenLines:
        return SeenLines(self.evidence.operators)

    def store_sites(self, kernel: Function | None, offsets: Iterable[int]) -> list[StoreSite]:
        """Those through the pointer arguments at these offsets; none for a kernel with no code."""
        return [site for offset in offsets for site in self._sites_through(kernel, offset)] if kernel else []

    def _sites_through(self, kernel: Function, offset: int) -> list[StoreSite]:
        if (kernel.symbol, offset) not in self._store_sites:
            self._store_sites[kernel.symbol, offset] = sass.store_sites(self.evidence.code, kernel, offset)
        return self._store_sites[kernel.symbol, offset]

    def limit_set(self, which: int) -> Limit | None:
        limits = (e for e in reversed(self.events) if isinstance(e, Limit) and e.result == 0)
        return next((limit for limit in limits if limit.limit == which), None)

    def is_library(self, launch: Launch) -> bool:
        """Whether a CUDA library or a Python framework made the launch."""
        from_python = is_from_python(self.places.host_stack(launch))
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
                passed=self._passed_to(launch),
                name_of_pointer=partial(self.host_names.of_pointer, launch),
                is_in_a_buffer=partial(self.is_in_a_buffer, (replay or launch).number),
                sources=self.sources,
                places=self.places,
            )
        return self._scopes[key]

    def is_in_a_buffer(self, moment: int | None, address: int) -> bool:
        """A freed one counts too, and so does a buffer's end."""
        addresses = self.addresses_at(moment)
        return any(addresses.live_at(at) or addresses.freed_at(at) for at in (address, address - 1))

    def copy_site(self, copy: Copy | Memset) -> CopySite | None:
        """A line such as `x, y = x.cuda(), y.cuda()` makes its copies in order."""
        sites, place = self.sources.copies(self.places.host_stack(copy)), self.places.host(copy)
        before = (e for e in reversed(self.events) if e.number < copy.number and isinstance(e, Copy | Launch))
        if len(sites) < 2:
            return next(iter(sites), None)
        # The line may also launch kernels in between, as in `loss(model(x.cuda()), y.cuda())`.
        callers = users_frames(self.places.host_stack(copy))
        under_it = takewhile(lambda e: _stands_under(self.places.host_stack(e), callers), before)
        earlier = sum(isinstance(e, Copy) and self.places.host(e) == place for e in under_it)
        return sites[earlier % len(sites)]

    def _passed_to(self, launch: Launch) -> tuple[str, ...]:
        fault = self.evidence.operators
        return (
            fault.parameters
            if fault and fault.call and fault.call.operator == f"triton::{launch.kernel}"
            else ()
        )

    def _function_named(self, symbol: str) -> Function | None:
        return next((f for f in self.evidence.code.functions if f.symbol == symbol), None)


def _stands_under(stack: Stack, callers: Stack) -> bool:
    lines = [(frame.file, frame.line) for frame in users_frames(stack)]
    return lines[-len(callers) :] == [(frame.file, frame.line) for frame in callers]
