"""Short listings written for the test: forms that the compiled kernels do not hold, and unknown opcodes."""

import pytest
from cubins import Build
from notation import nodes_of, show
from simulated import TABLE, TABLE_BYTES, P, Simulation, explain

from tracer import sass
from tracer.sass.expression import Opaque
from tracer.sass.folding import division
from tracer.sass.isa.decode import decode
from tracer.sass.isa.lanes import lanes_of
from tracer.session.code import Code, Function

START = 0x7000_0000
# R0 is the thread's index, R2:R3 is p and R4:R5 is table. The listing leaves an index in R10.
PROLOGUE = ["S2R R0, SR_TID.X", "LDC.64 R2, c[0x0][0x210]", "LDC.64 R4, c[0x0][0x218]"]
EPILOGUE = ["IMAD.WIDE R2, R10, 0x4, R2", "STG.E desc[UR4][R2.64], RZ", "EXIT"]


def address_after(*listing, lane=5):
    kernel = Function(
        symbol="k",
        name="k",
        address=START,
        instructions=[*PROLOGUE, *listing, *EPILOGUE],
        parameter_base=0x210,
        parameters=((0, 8), (8, 8), (16, 12)),
    )
    divider = b"".join(word.to_bytes(4, "little") for word in (7, 613_566_757, 3))
    simulation = Simulation(
        Build(Code(90, [kernel]), {"k": []}), "k", [P, TABLE, divider], {TABLE: TABLE_BYTES}
    )
    runner, visits = simulation.run()
    visit = next(visit for visit in reversed(visits) if lane in lanes_of(visit.lanes))
    return explain(runner, visit, lane).address


@pytest.mark.parametrize(
    ("listing", "index"),
    [
        (["IADD3 R10, -R0, 0x64, R0"], 100),
        (["LEA.HI R10, R0, 0x1, R0, 0x1f"], 3 - (1 << 31)),
        (["LOP3.LUT R10, R0, 0xc, RZ, 0x3c, !PT"], 9),
        (["MOV R6, 0x80ff", "PRMT R10, R6, 0x9910, RZ"], -0x7F01),
        (["PRMT R6, R0, 0x7610, R6", "PRMT R10, R6, 0x7710, RZ"], 5),
        (["BMSK R10, R0, 0x3"], 0b1110_0000),
        (["VIMNMX.S16x2 R10, R0, 0x1ffff, PT"], 0xFFFF),
        (["VIADDMNMX R10, R0, -0x7, RZ, !PT"], 0),
        (["I2FP.F32.S32 R6, R0", "FMNMX3 R6, R6, 9, 2, !PT", "F2I.TRUNC.NTZ R10, R6"], 9),
        (["HFMA2.MMA R10, -RZ, RZ, 0, 1.78813934326171875e-07"], 3),
        (["ISETP.LT.AND P0, PT, R0, 0x4, PT", "VOTE.ANY R10, PT, P0"], 15),
        (["SHFL.DOWN PT, R10, R0, 0x2, 0x1f"], 7),
        (["REDUX.SUM UR6, R0", "MOV R10, UR6"], 496),
        (["R2UR P0, UR6, R0", "SEL R10, R0, RZ, P0"], 5),
        (["LDG.E.S8 R10, desc[UR4][R4.64+0xb0]"], 3 * 44 - 256),
        (["LEA R6, R0, 0x400, 0x2", "STS [R6], R0", "LDS.U8 R10[R6+0x4]"], 6),
        (["LEA R6, R0, 0x400, 0x4", "LDGSTS.E.128 [R6], desc[UR4][R4.64]", "LDS R10, [R6+0x8]"], 6),
        (["LEA R6, R0, 0x400, 0x2", "LDGSTS.E [R6], desc[UR4][R4.64+0x8], !PT", "LDS R10, [R6]"], 0),
    ],
    ids=lambda value: value[-1].split()[0] if isinstance(value, list) else "",
)
def test_a_listing_computes_its_index(listing, index):
    assert address_after(*listing).value == P + 4 * index


def test_division_by_a_magic_number_that_the_host_passed_names_the_divisor():
    address = address_after(
        "LDC R6, c[0x0][0x224]",
        "LDC R7, c[0x0][0x228]",
        "IMAD.HI.U32 R8, R0, R6, RZ",
        "IADD3 R8, R8, R0, RZ",
        "SHF.R.U32.HI R10, RZ, R7, R8",
        lane=23,
    )
    assert (show(address), address.value) == ("arg0 + 4*(threadIdx.x / arg16)", P + 4 * 3)


@pytest.mark.parametrize(
    "text", ["NOVEL.X7 R10, R0, R1", "IADD3.NOVEL R10, R0, R0, RZ", "HMMA.16816.F32 R8, R0, R0, R0"]
)
def test_an_unknown_opcode_or_modifier_makes_an_unknown_value_with_its_reason(text):
    address = address_after("MOV R10, 0x1", text)
    [unknown] = [node for node in nodes_of(address) if isinstance(node, Opaque)]
    assert (address.value, show(address)) == (None, "arg0 + 4*?")
    assert unknown.reason == f"{text.split()[0]} is not modelled"


def test_an_unknown_opcode_beside_the_address_does_no_harm():
    assert show(address_after("MOV R10, R0", "NOVEL R20, R0")) == "arg0 + 4*threadIdx.x"


def test_a_value_set_under_an_unknown_condition_is_unknown():
    assert address_after("MOV R10, R0", "NOVEL P0, R0", "@P0 MOV R10, RZ").value is None


def test_an_idiom_that_is_misread_is_not_shown(monkeypatch):
    def misread(node):
        return division.Division(node.args[:1], 3, signed=False, remainder=True) if node.op == "xor" else None

    monkeypatch.setattr(division, "by_constant", misread)
    monkeypatch.setattr("tracer.sass.folding.quotients.to_signed", lambda value, bits: 0)
    address = address_after("LOP3.LUT R10, R0, 0xc, RZ, 0x3c, !PT")
    assert (show(address), address.value) == ("arg0 + 4*?", P + 4 * 9)


@pytest.mark.parametrize(
    ("text", "described"),
    [
        ("@!P0 LDG.E.128.CONSTANT R4, desc[UR8][R2.64+0x10]", ("read", "global", 16)),
        ("STS.U16 [R3+UR4], R9", ("write", "shared", 2)),
        ("LDL R20[R1+0x14]", ("read", "local", 4)),
        ("ATOMG.E.CAS.64.STRONG.GPU PT, R2, [R2], R4, R6", ("atomic", "global", 8)),
        ("UTMALDG.2D [UR8], [UR4]", ("read", "global", 0)),
        ("IMAD R0, R0, R0, RZ", None),
    ],
)
def test_a_memory_instruction_is_described(text, described):
    assert sass.describe_instruction(text) == described


def test_a_jump_table_is_decoded_with_its_targets():
    decoded = decode('@!P1 BRX R2 -0x9e0 (*"BRANCH_TARGETS 0x10,0x40"*)')
    assert (decoded.guard.inverted, decoded.opcode, decoded.branch_targets) == (True, "BRX", (0x10, 0x40))
