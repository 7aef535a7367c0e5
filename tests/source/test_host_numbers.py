"""Numbers on the host's lines: from small made-up ledgers, and from recorded sessions."""

import networkx as nx
import pytest
import recorded
from marked import Marked
from msgspec.structs import replace

from tracer.graph.build import build
from tracer.graph.host import HostBuilder
from tracer.graph.model import HostNumber, Provenance, Value
from tracer.graph.records import Records
from tracer.graph.stopped import Stopped
from tracer.session.addresses import Buffer
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation, Ledger
from tracer.session.memory import Memory
from tracer.session.observed import FrameValues, HostState, HostStore, Observed
from tracer.source import Step


class Run:
    """Each allocation is the marks of its stack, and its size. The graph holds those in `asked`."""

    def __init__(self, text, *allocations, file="app.cu"):
        self.marked, self.states = Marked(text, file), []
        stacks = list(dict.fromkeys(marks for marks, _ in allocations))
        self.ledger = Ledger(
            [
                Allocation(
                    number=n, api="cuMemAlloc", kind="device", address=0, size=size, stack=stacks.index(marks)
                )
                for n, (marks, size) in enumerate(allocations)
            ],
            {key: self.marked.stack(*marks.split()) for key, marks in enumerate(stacks)},
        )

    def frames(self, **variables):
        return tuple(FrameValues(None, *self.marked.places[mark], each) for mark, each in variables.items())

    def stopped(self, event, **variables):
        self.states.append(HostState(event, self.frames(**variables)))
        return self

    def numbers(self, asked=None, store=None):
        evidence = Evidence(
            outcome="gpu-fault",
            method="debugger",
            ledger=self.ledger,
            sources=self.marked.texts,
            observed=Observed(self.states),
        )
        provenance = Provenance(Value(kind="access"))
        host = HostBuilder(Records(evidence, Memory(evidence.memory), print), provenance)
        for event in self.ledger.events:
            if asked is None or event.number in asked:
                host.buffer(Buffer(event), provenance.fault, "buffer")
        if store:
            host.stored(store, provenance.fault)
        host.numbers.fill()
        steps = [value for value in provenance.graph if isinstance(value.subject, Step)][::-1]
        return {mark: value.number for value in steps for mark in self.marked.marks([value.subject])}

    def values(self, asked=None, store=None):
        return {mark: number.value for mark, number in self.numbers(asked, store).items() if number}


def in_main(body):
    return f"int main() {{\n{body}\n}}"


def test_a_size_is_worked_back_through_helpers_and_sizeof():
    run = Run(
        """
        template <typename T> struct Buffer {
            explicit Buffer(size_t count) {
                cudaMalloc(&data, count * sizeof(T));  // @malloc
            }
        };
        int padded(int n) {
            return n + 3;  // @padded
        }
        int main() {
            int n = ask();  // @n
            Buffer<double> buffer(padded(n));  // @make
        }""",
        ("malloc make", 800),
    )
    numbers = run.numbers()
    assert numbers["malloc"] == HostNumber(800, operands="100 * 8")
    assert numbers["padded"] == HostNumber(100, is_worked_out=True, operands="97 + 3")
    assert numbers["n"].value == 97


PRODUCT = in_main("""
    size_t side = ask();  // @side
    size_t whole = 4 * side * side;  // @whole
    uint32_t bytes = whole;  // @bytes
    cudaMalloc(&p, bytes);  // @malloc""")


def test_a_narrowing_is_not_undone():
    assert Run(PRODUCT, ("malloc", 34_672_704)).values() == {"malloc": 34_672_704, "bytes": 34_672_704}


def test_a_variable_shows_what_was_narrowed():
    numbers = Run(PRODUCT, ("malloc", 34_672_704)).stopped(0, malloc={"side": 32_900}).numbers()
    assert numbers["side"] == HostNumber(32_900)
    assert numbers["bytes"] == HostNumber(34_672_704, True, "4 * 32,900 * 32,900", 4_329_640_000)


def test_a_variable_that_disagrees_with_the_call_is_dropped():
    run = Run(PRODUCT, ("malloc", 400)).stopped(0, malloc={"side": 11})
    assert run.values() == {"malloc": 400, "bytes": 400}


def test_an_optimised_out_variable_is_unknown_or_worked_out():
    numbers = Run(PRODUCT, ("malloc", 400)).stopped(0, malloc={"side": None, "bytes": None}).numbers()
    assert (numbers["side"], numbers["bytes"]) == (HostNumber(None), HostNumber(400, is_worked_out=True))


def test_source_that_disagrees_with_the_call_gives_no_number():
    text = in_main(
        "int n = 100;  // @n\nparse(n);\nint twice = 2 * n;  // @twice\ncudaMalloc(&p, twice);  // @malloc"
    )
    assert Run(text, ("malloc", 14)).values() == {"malloc": 14}


@pytest.mark.parametrize(
    ("before", "expression", "expected"),
    [
        ("", "-7 / 2", -3),
        ("", "-7 % 2", -1),
        ("", "(0u - 1) / 65536", 65535),
        ("", "size_t{1} << 36 >> 30", 64),
        ("short s = 70000;", "s", 4464),
        ("int k = 3; k *= 5;", "k", 15),
        ("int k = 3; if (k > 2) k = 8; else k = 9;", "k", 8),
        ("std::vector<float> v(12);", "v.size()", 12),
        ("struct P { char c; double d; };", "sizeof(P)", 16),
        ("std::vector<float> v(12); v.pop_back();", "v.size()", None),
        ("int k = 3; if (ask()) k = 8;", "k", None),
        ("int k = 3; for (;;) k += 1;", "k", None),
        ("int k = 3;", "++k", None),
        ("float f = 7;", "f / 2 * 2", None),
        ("struct P { char c; int d : 3; };", "sizeof(P)", None),
        ("#define TWO 1 + 1", "TWO * 3", None),
        ("#define DOUBLE(x) (x * 2)", "DOUBLE(1 + 1)", None),
    ],
)
def test_arithmetic_is_that_of_cpp_or_unknown(before, expression, expected):
    text = in_main(f"{before}\nlong n = {expression};  // @n\ncudaMalloc(&p, f(n));  // @malloc")
    assert Run(text, ("malloc", 1)).values().get("n") == expected


@pytest.mark.parametrize(("mode", "expected"), [(1, {"small": 8}), (0, {"large": 64})])
def test_an_arm_that_was_not_taken_has_no_number(mode, expected):
    text = in_main("""
        int mode = ask(), n;
        if (mode > 0)
            n = 8;  // @small
        else
            n = 64;  // @large
        cudaMalloc(&p, f(n));  // @malloc""")
    assert Run(text, ("malloc", 1)).stopped(0, malloc={"mode": mode}).values() == {"malloc": 1, **expected}


LATER = in_main("""
    int rows = ask();  // @rows
    int cols = ask();  // @cols
    cudaMalloc(&p, f(rows, cols));  // @malloc
    cols = 5;
    cudaDeviceSynchronize();  // @wait""")


def test_the_state_at_the_fault_speaks_only_for_what_has_not_changed():
    run = Run(LATER, ("malloc", 1)).stopped(None, wait={"rows": 7, "cols": 5})
    assert run.values() == {"malloc": 1, "rows": 7}


TURNS = """
    int main() {
        while (more()) {
            int n = ask();  // @n
            %s cudaMalloc(&p, f(n));  // @malloc
            cudaDeviceSynchronize();  // @wait
        }
    }"""


@pytest.mark.parametrize(
    ("condition", "asked", "expected"), [("", 1, 7), ("", 0, None), ("if (grows())", 1, None)]
)
def test_the_state_at_the_fault_speaks_only_for_its_own_turn(condition, asked, expected):
    run = Run(TURNS % condition, ("malloc", 1), ("malloc", 2)).stopped(None, wait={"n": 7})
    assert run.values([asked]).get("n") == expected


def test_a_line_that_fed_two_calls_differently_has_no_number():
    run = (
        Run(TURNS % "", ("malloc", 1), ("malloc", 2)).stopped(0, malloc={"n": 3}).stopped(1, malloc={"n": 4})
    )
    assert (run.values([0])["n"], run.values([1])["n"], run.values().get("n")) == (3, 4, None)


def test_a_later_call_from_another_line_is_another_activation():
    text = """
        void step() {
            int n = ask();  // @n
            cudaMalloc(&p, f(n));  // @malloc
            cudaDeviceSynchronize();  // @wait
        }
        int main() {
            step();  // @first
            step();  // @second
        }"""
    assert Run(text, ("malloc first", 1)).stopped(None, wait={"n": 7}, first={}).values()["n"] == 7
    assert "n" not in Run(text, ("malloc first", 1)).stopped(None, wait={"n": 7}, second={}).values()


def test_a_member_that_an_earlier_call_changed_is_not_its_first_value():
    text = """
        struct Log {
            int used = 4;
            void add() {
                int n = used;  // @n
                cudaMalloc(&p, f(n));  // @malloc
                used += 4;
            }
        };
        int main() {
            Log log;
            while (more()) log.add();  // @add
        }"""
    assert "n" not in Run(text, ("malloc add", 1)).values()


@pytest.mark.parametrize("statement", ["ids[i] = id;", "ids.push_back(id);", "std::fill(a, b, id);"])
def test_a_watched_store_leads_to_the_lines_that_fed_it(statement):
    run = Run(
        in_main(f"""
        int stride = ask();  // @stride
        for (int i = 0; i < 9; ++i) {{
            int id = i * stride + 1;  // @id
            {statement}  // @store
        }}""")
    )
    store = HostStore(run.marked.stack("store"), run.frames(store={"i": 8, "stride": 5}))
    assert run.values(store=store) == {"store": 41, "id": 41, "stride": 5}


def test_a_watched_numpy_statement():
    text = """
        def main():
            rows = ask()  # @rows
            last = (rows - 9) % 4  # @last
            ids = np.arange(rows) + last  # @store
            ids[3] = last  # @element
        """
    run = Run(text, file="app.py")
    for mark in ("store", "element"):
        stack = tuple(replace(frame, language="python") for frame in run.marked.stack(mark))
        store = HostStore(stack, run.frames(**{mark: {"rows": 6}}))
        assert run.values(store=store).items() >= {"rows": 6, "last": 1}.items()


def graph_of(name):
    evidence = recorded.evidence(name)
    return build(Stopped(Records(evidence, Memory(evidence.memory), lambda _: None)))


def test_a_launch_tells_of_an_allocation_in_the_same_turn():
    values = graph_of("kernel_gram").graph
    (number,) = (v.number for v in values if isinstance(v.subject, Step) and v.subject.name == "bytes")
    assert number == HostNumber(34_672_704, True, "32,900 * 32,900 * 4", 4_329_640_000)


@pytest.mark.parametrize("name", ["kernel_gram", "pollen_census", "qubit_register", "shift_overtime"])
def test_the_source_agrees_with_the_recorded_calls(name):
    solution = graph_of(name).solution
    assert len(solution.values) > len(solution.seen) > 0
    assert not solution.doubted


def test_members_that_travel_together_keep_their_own_pasts():
    marked = Marked("""
        struct Shape { int rows, pitch; };
        Shape measure() {
            Shape shape;
            shape.rows = ask();  // @rows
            shape.pitch = 512;  // @pitch
            return shape;  // @both
        }
        void f() { k<<<1, 1>>>(measure()); }  // @use""")
    evidence = Evidence(outcome="gpu-fault", method="debugger", sources=marked.texts)
    provenance = Provenance(Value(kind="access"))
    host = HostBuilder(Records(evidence, Memory(evidence.memory), print), provenance)
    uses = {member: Value(kind="argument") for member in ("rows", "pitch")}
    for member, use in uses.items():
        host.operand(marked.argument("use"), use, "feeds", member)
    for member, use in uses.items():
        steps = [value.subject for value in nx.ancestors(provenance.graph, use)]
        assert set(marked.marks(steps)) == {member, "both", "use"}
