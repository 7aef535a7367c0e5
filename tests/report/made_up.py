"""Findings built by hand, for the shapes and the awkward text that real sessions do not have."""

import networkx as nx

from tracer.report.finding import (
    FAULT_NODE,
    Branch,
    Extent,
    Fault,
    Finding,
    Instruction,
    LaneView,
    Link,
    Moment,
    Origin,
    Verdict,
)
from tracer.session.evidence import Process
from tracer.session.places import Frame, Place

FILE = "/src/gather.cu"
SOURCE = """\
__global__ void choose(int *picks) {
    picks[threadIdx.x] = secret_formula(threadIdx.x);
}
__global__ void gather(float *out, const float *table, const int *picks) {
    int pick = picks[blockIdx.x];
\tout[threadIdx.x] = table[pick];
}
int main() {
    int count = 512;
    cudaMalloc(&table, count * sizeof(float));
    gather<<<8, 32>>>(out, table, picks);
}
"""
MARKUP = "</script><img src=x onerror=alert(1)><!-- [bold red]x[/] \x1b[2J\x07\u202e \"' & \\N ``` $& @all"
TABLE = 0x7F00_0000_0000
ADDRESS = TABLE + 4 * 70_000


def add_node(graph, name, kind, label, value=None, certainty="confirmed", place=None, **facts):
    defaults = {"detail": "", "guilty": False, "from_source": False, "rank": None}
    defaults |= {"parts": (), "instructions": (), "stack": (), "registers": {}}
    graph.add_node(
        name, kind=kind, label=label, value=value, certainty=certainty, place=place, **(defaults | facts)
    )


def gather(extra=""):
    """An index loaded from a buffer is too large. `extra` is added to every text from the program."""
    file = FILE + extra

    def at(line):
        return Place(file, line, "gather" + extra)

    listing = (
        Instruction(0x70, "IMAD.WIDE R2, R0, 0x4, R2" + extra, at(6)),
        Instruction(0x80, "LDG.E R3, desc[UR4][R2.64]", at(6), faulting=True),
    )
    stack = (Frame("cudaMalloc", module="/opt/libcudart.so", offset=0x40), Frame("main" + extra, file, 10))
    graph = nx.DiGraph()
    state = {"instructions": listing, "registers": {"R2": 0x445C0, "R3": 0x7F00}}
    add_node(graph, FAULT_NODE, "access", "read of 4 bytes", hex(ADDRESS), place=at(6), guilty=True, **state)
    add_node(graph, "load", "load", "picks[blockIdx.x]" + extra, "70000", place=at(5), guilty=True)
    add_node(graph, "store", "store", "choose", None, "inferred", at(2), guilty=True, detail="last" + extra)
    add_node(graph, "block", "thread-index", "blockIdx.x", "3", "observed")
    add_node(graph, "table", "argument", "table", hex(TABLE) + extra, "observed", at(11))
    add_node(graph, "malloc", "allocation", "cudaMalloc", "2,048 bytes", "observed", at(10), stack=stack)
    add_node(graph, "count", "host-value", "count = 512", None, "inferred", at(9), from_source=True)
    for origin, use, role in [
        ("store", "load", "wrote" + extra),
        ("block", "load", "index"),
        ("load", FAULT_NODE, "index"),
        ("count", "malloc", "size"),
        ("malloc", "table", "buffer"),
        ("table", FAULT_NODE, "base"),
    ]:
        graph.add_edge(origin, use, role=role)
    nx.set_node_attributes(graph, {"store": 1, "load": 2, "count": 3, "malloc": 4}, "rank")
    story = Branch(
        "address = table + 4*picks[blockIdx.x]" + extra,
        certainty="confirmed",
        children=(
            Branch(
                f"table = {TABLE:#x}, 2,048 bytes",
                "argument 2, launched at line 11" + extra,
                "observed",
                children=(Branch("allocated at gather.cu:10 in main"),),
            ),
            Branch(
                "picks[3] = 70000",
                "loaded at line 5",
                children=(Branch("last written by choose", certainty="inferred", excerpt=at(2)),),
            ),
        ),
    )
    return Finding(
        outcome="gpu-fault",
        headline=f"out-of-bounds read of 4 bytes in `gather{extra}`, block (3,0,0) thread (0,0,0)",
        process=Process("node7" + extra, 4242, None, ["./gather", "--token=hunter2" + extra]),
        device=0,
        device_name="NVIDIA H100" + extra,
        time=1_700_000_000.0,
        fault=Fault(
            "gather" + extra, file, 6, "gather", 0x80, "read", 4, ADDRESS, "global", (3, 0, 0), (0, 0, 0)
        ),
        verdict=Verdict(
            "bad-index-data",
            "confirmed",
            "an index loaded from `picks` is 70000; `table` has room for 512" + extra,
            origins=(
                Origin(file, 2, "stored the index" + extra),
                Origin(file, 5, "loaded the index"),
                Origin(file, 9, "sets `count = 512`", from_source=True),
                Origin(file, 10, "allocated `table`"),
            ),
            evidence=("the read is 277,952 bytes past the end of `table`" + extra,),
            remedy="check the value that `choose` stores" + extra,
        ),
        graph=graph,
        chain=(
            Link(
                place=at(2),
                text="picks[threadIdx.x] = secret_formula(threadIdx.x);" + extra,
                value="stored 70000" + extra,
                certainty="inferred",
                leg="data",
                rank=1,
            ),
            Link(
                place=at(5),
                text="int pick = picks[blockIdx.x];",
                value="picks[3] = 70000",
                certainty="confirmed",
                leg="data",
                rank=2,
            ),
            Link(
                place=at(10),
                text="cudaMalloc(&table, count * sizeof(float));",
                value="2,048 bytes",
                certainty="observed",
                leg="size",
                rank=4,
                folded=(at(11),),
            ),
            Link(
                place=at(6),
                text="out[threadIdx.x] = table[pick];",
                value=f"read at {ADDRESS:#x}",
                certainty="confirmed",
                leg="fault",
            ),
        ),
        story=(story,),
        frames=(Frame("gather" + extra, file, 6),),
        notes=["the program would have seen this later" + extra],
        stacks={"allocation" + extra: stack},
        lanes=tuple(
            LaneView(n, "guilty" if n < 8 else "inactive", (n, 0, 0), ADDRESS if n < 8 else None)
            for n in range(32)
        ),
        registers={f"R{n}": n * 0x1111 for n in range(12)},
        listing=listing,
        extents=(Extent("table" + extra, TABLE, 2048, "base"), Extent("out", TABLE + 4096, 128, "neighbour")),
        timeline=(
            Moment(1, "allocation", "allocated 2,048 bytes" + extra, at(10), ("table" + extra,)),
            Moment(2, "launch", "launched `gather`", at(11), ("table" + extra, "picks")),
            Moment(3, "fault", "the fault", at(6), ("table" + extra,)),
        ),
        checks=("12 registers match the re-execution" + extra,),
        sources={file: SOURCE.replace(";\n", f";{extra}\n")},
    )


def clean():
    return Finding(
        outcome="no-fault-seen",
        headline="no GPU fault seen in 3 launches",
        process=Process("node7", 4242, None, ["./gather"], 0),
        unchecked=("underruns", "races"),
    )
