"""A device-side assert failed."""

from tracer.graph.terms import nodes_of
from tracer.provenance import leads
from tracer.provenance.case import Case, Term
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities
from tracer.sass.expression import Argument, Load
from tracer.session.ledger import ASSERT_ERROR


def device_assert(case: Case) -> Judgement | None:
    failed, scope = case.trace.assertion if case.trace else None, case.scope
    printed = case.evidence.assertion
    by_error = not case.exception and (printed or any(event.result == ASSERT_ERROR for event in case.events))
    if not failed and "assert" not in case.exception and not by_error:
        return None
    found, operands = [], []
    if failed and failed.condition and scope:
        formulas = case.formulas(scope)
        loads, arguments = nodes_of(failed.condition, Load), nodes_of(failed.condition, Argument)
        operands = [f"`{formulas.element(load)}` is {formulas.value(load)}" for load in loads[:2]]
        for node in arguments[:2]:
            is_bound = loads and len(arguments) == 1 and not scope.slot(node.offset).is_named
            name = "the bound" if is_bound else f"`{formulas.text(node)}`"
            operands.append(f"{name} is {formulas.value(node)}")
        for load in loads[:2]:
            found += leads.for_loaded(case, Term(load, scope))[:3]
        found += leads.for_index(case, case.frames, [])[:1]
        for argument in arguments[:2]:
            found += leads.for_value_argument(case, Term(argument, scope))[:2]
    found += leads.from_steps(case.sources.feeding(case.frames), "set", None)[:2]
    found += leads.device_callers(case, "called the function that asserts")
    condition = (failed and failed.message) or (printed and printed.condition)
    message = f" `{condition}`" if condition else ""
    found += leads.at_fault(case, "asserted it")
    for suspect in filter(None, [case.common_suspect]):
        found += leads.at_launch(suspect, "launched the kernel")
        if suspect.launch and case.is_library(suspect.launch):
            found += leads.callers_of(case, suspect.launch, "led to the launch")
    return Judgement(
        cause="device-assert",
        firm=True,
        summary=f"the assertion{message} failed" + (f": {quantities.listed(operands)}" if operands else ""),
        evidence=[] if operands else ["its operands could not be recovered", *_printed_place(case)],
        leads=found,
        remedy="fix the value where it is made; the assert only reports it",
    )


def _printed_place(case: Case) -> list[str]:
    printed = case.evidence.assertion
    if printed is None or case.frames:
        return []
    return [
        f"the driver placed it in `{quantities.short_name(printed.function)}`, at {printed.file}:{printed.line}"
    ]
