"""Programs from nvcc, between the stand-in runtime and the stub driver."""

import struct

import pytest
from recorder_rig import HERE

from tracer.session.ledger import Allocation, Launch


@pytest.mark.parametrize("flags", [[], ["-rdc=true", "--compress-mode=size"]], ids=["whole", "linked"])
def test_a_launch_is_recorded_with_its_name_and_arguments(rig, flags):
    run = rig.run([rig.cuda_program(HERE / "programs" / "real_kernel.cu", *flags)], exit_barriers=True)
    values, bias = run.events(Allocation)
    (launch,) = run.events(Launch)
    assert (values.size, bias.name, bias.size) == (400, "bias", 4)
    assert launch.kernel == "_Z5shiftcPf6Windowi"
    assert (launch.grid, launch.block, launch.shared_bytes) == ((3, 2, 1), (64, 1, 1), 128)
    assert launch.layout == ((0, 1), (8, 8), (16, 16), (32, 4))
    assert struct.unpack("cPhdi", launch.arguments) == (b"x", values.address, 5, 0.5, 7)
