"""The names of the bytes inside by-value arguments."""

import pytest

from tracer.graph.places import Places
from tracer.graph.records import Records
from tracer.graph.scope import Scope
from tracer.report.formulas import Formulas
from tracer.sass.expression import Builtin, Load, Sum
from tracer.session.code import Function
from tracer.session.evidence import Evidence
from tracer.session.ledger import Launch, Ledger
from tracer.session.memory import Memory, Snapshot
from tracer.session.places import Frame
from tracer.session.signatures import Field, Parameter
from tracer.source import Sources

SOURCE = """
template <class Body> __global__ void each(Body body) { body(threadIdx.x); }
void scale(float* out, const float* in, int stride) {
    const int kSkip = 2;
    each<<<1, 32>>>(CAPTURES __device__(int i) { out[i] = in[i * stride + kSkip]; });
}"""


def scope(size, name, fields, source=""):
    shape = {"grid": (1, 1, 1), "block": (32, 1, 1), "arguments": bytes(size)}
    launch = Launch(number=1, api="cuLaunchKernel", kernel="each", stack=0, layout=((0, size),), **shape)
    ledger = Ledger([launch], {0: (Frame("scale", "app.cu", 5),)})
    evidence = Evidence(outcome="gpu-fault", method="attach", ledger=ledger, sources={"app.cu": source})
    sources, signature = Sources(evidence.sources), (Parameter(name, "T", tuple(fields)),)
    places = Places(evidence, sources)
    return Scope(
        symbol="each",
        function=None,
        launch=launch,
        signature=signature,
        sources=sources,
        places=places,
        **shape,
    )


def test_an_element_of_a_long_array_has_its_index():
    plan = scope(24_000, "plan", [Field("offsets[]", 0, 4, "int", count=6_000, stride=4)])
    assert plan.slot(4 * 5_900).name == "plan.offsets[5900]"


def test_a_load_from_an_argument_is_named_as_its_element():
    plan = scope(24_000, "plan", [Field("offsets[]", 0, 4, "int", count=6_000, stride=4)])
    plan.function = Function(
        symbol="each",
        name="each",
        address=0,
        instructions=[],
        parameter_base=0x210,
        parameters=((0, 24_000),),
    )
    known = {"bits": 32, "certainty": "observed"}
    thread = Builtin(name="threadIdx.x", value=9, **known)
    address = Sum(terms=((4, thread),), constant=0x214, value=0x214 + 4 * 9, **known)
    load = Load(space="constant", address=address, value=7, **known)
    formulas = Formulas(
        plan, Records(Evidence(outcome="gpu-fault", method="attach"), Memory(Snapshot()), print), set(), {}
    )
    assert (formulas.element(load), formulas.text(load)) == (
        "plan.offsets[10]",
        "plan.offsets[threadIdx.x + 1]",
    )


@pytest.mark.parametrize(
    ("captures", "count", "names"),
    [
        ("[=]", 3, ["out", "in", "stride"]),
        ("[stride, in, out]", 3, ["stride", "in", "out"]),
        ("[=]", 2, ["body.f1", "body.f2"]),  # the counts differ, so no name is guessed
    ],
)
def test_a_lambdas_fields_are_named_after_what_it_captured(captures, count, names):
    fields = [Field(f"f{n + 1}", 8 * n, 8, "long") for n in range(count)]
    body = scope(8 * count, "body", fields, SOURCE.replace("CAPTURES", captures))
    assert [body.slot(8 * n).name for n in range(count)] == names
