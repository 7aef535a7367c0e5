"""One small rule for each cause. The first that applies gives the verdict."""

from tracer.graph.pointers import follow
from tracer.provenance.case import Case, Term
from tracer.provenance.rules import (
    alignment,
    assertion,
    bounds,
    counters,
    data,
    heap,
    ledger,
    overflow,
    pointers,
    private,
    sizes,
)
from tracer.provenance.rules.judgement import Judgement

# A bad pointer makes any index look wrong, and a wrapped or loaded index any buffer too small.
_ACCESS_RULES = (
    private.stack_overflow,
    heap.device_heap_exhausted,
    pointers.null_pointer,
    pointers.host_pointer,
    pointers.use_after_free,
    data.bad_loaded_pointer,
    alignment.misaligned,
    private.local_out_of_range,
    private.shared_out_of_range,
    overflow.index_overflow,
    sizes.wrong_size,
    counters.counter_past_capacity,
    data.bad_index_data,
    bounds.out_of_range,
    pointers.stray_pointer,
    counters.lost_index,
)
_RULES_WITHOUT_ADDRESS = (private.reported_stack_overflow, ledger.slack_write, ledger.suspicious_argument)


def judge(case: Case) -> Judgement:
    trace, scope = case.trace, case.scope
    if verdict := assertion.device_assert(case):
        return verdict
    if trace and trace.access and trace.access.size and scope:
        pointer = follow(case, Term(trace.access.address, scope))
        for rule in _ACCESS_RULES:
            if verdict := rule(case, trace.access, pointer):
                return verdict
    return next(filter(None, (rule(case) for rule in _RULES_WITHOUT_ADDRESS)), None) or ledger.unknown(case)
