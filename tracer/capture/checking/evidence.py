"""The evidence of a fault that was computed: the ledger as it stood at the launch, and the kernel's code."""

from pathlib import Path

from tracer.binaries.line_table import inline_chains
from tracer.binaries.modules import collect
from tracer.capture.checking import results
from tracer.capture.checking.images import module_of
from tracer.capture.checking.recording import add_recording_until, entry_of
from tracer.capture.checking.results import Result
from tracer.capture.gpu.snapshot import with_earlier_kernels
from tracer.capture.host import calls
from tracer.capture.host.compiled.lines import add_compiled_calls
from tracer.capture.host.library_lines import add_library_lines
from tracer.capture.host.sources import add_sources
from tracer.capture.options import Capture
from tracer.recorder.feed import Entry
from tracer.recorder.sources import LiveSources
from tracer.session.bounds import CHECKER, BoundsCheck, EarlierFault
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import Observation, Stop
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory


def gather_computed(evidence: Evidence, result: Result, folder: Path) -> Capture:
    entry = entry_of(result, folder)
    add_recording_until(entry, result, evidence, folder)
    calls.add_names(evidence)
    add_compiled_calls(evidence, LiveSources())
    _add_code(evidence, entry, result)
    add_sources(evidence)
    add_library_lines(evidence)
    return Capture(evidence, Memory(evidence.memory))


def add_earlier_fault(evidence: Evidence, pid: int, folder: Path) -> None:
    """For a real fault. The check is not waited for."""
    result = next((result for result in results.first_faults(folder) if result.pid == pid), None)
    if result is None:
        return
    entry, stray = entry_of(result, folder), result.stray
    assert entry.image and stray
    module = module_of(entry.image, entry.architecture)
    chains = inline_chains(module.cubin, module.cubin.functions[entry.kernel])
    index = (stray.pc - module.address_of(entry.kernel)) // INSTRUCTION_SIZE
    frames = chains[index] if 0 <= index < len(chains) else ()
    launch = entry.replay or entry.launch
    evidence.bounds = BoundsCheck(
        earlier=EarlierFault(stray.breach, stray.is_read, entry.kernel, launch, frames)
    )


def _add_code(evidence: Evidence, entry: Entry, result: Result) -> None:
    assert entry.image and result.stray
    module, stray = module_of(entry.image, entry.architecture), result.stray
    module.want(entry.kernel)
    evidence.code = collect(with_earlier_kernels(module, [], evidence))
    evidence.memory.segments += module.fixed_segments(entry.kernel)
    seen = Observation(
        by=CHECKER,
        kernel=entry.kernel,
        offset=stray.pc - module.address_of(entry.kernel),
        block=stray.block,
        thread=stray.thread,
        address=stray.address % (1 << (32 if stray.breach == "shared" else 64)),
        text="it recomputed this thread from the launch's dimensions and arguments",
    )
    evidence.stop = Stop("none", observations=[seen])
