"""Recording the descriptors of bulk tensor copies."""

from answers import SAMPLES
from recorder_rig import source_line

from tracer.session.ledger import Allocation, Launch, TensorMap, TensorShape


def test_each_kind_of_map_is_recorded_with_its_shape_and_bytes(rig):
    run = rig.run("tensor_maps kinds")
    (buffer,), maps = run.events(Allocation), run.events(TensorMap)
    assert [(each.api.removeprefix("cuTensorMapEncode"), each.shape) for each in maps] == [
        ("Tiled", TensorShape((64, 16), (256,), 32)),
        ("Tiled", TensorShape((8,), (), 4)),
        ("Im2col", TensorShape((8, 4, 3, 2, 5), (16, 64, 192, 384), 16)),
        ("Im2colWide", TensorShape((8, 4, 3), (16, 64), 16, is_interleaved=True)),
    ]
    assert [each.shape.extent for each in maps] == [4096, 4, 1920, 192]
    assert {each.address for each in maps} == {buffer.address}
    assert maps[-1].descriptor.hex() == run.output


def test_a_replaced_address_keeps_the_shape_and_names_the_encoding(rig):
    run = rig.run("tensor_maps replaced")
    first, second = run.events(Allocation)
    encoded, _, moved, moved_back, foreign = run.events(TensorMap)
    assert (moved.address, moved.shape, moved.encoding) == (second.address, encoded.shape, encoded.number)
    assert (moved_back.address, moved_back.encoding) == (first.address, encoded.number)
    assert (foreign.shape, foreign.encoding) == (None, None)


def test_a_map_outlives_many_encodings_of_a_few_others(rig):
    run = rig.run("tensor_maps long_run 100")
    assert run.recording.ledger.dropped
    assert run.events(TensorMap)[0].shape.sizes == (64, 1 << 20)


def test_the_maps_that_are_kept_are_bounded(rig):
    assert len(rig.run("tensor_maps long_run 60000").events(TensorMap)) < 35_000


def test_a_launch_carries_the_very_bytes_that_were_recorded(plain):
    run = plain.run([plain.cuda_program(SAMPLES / "edges" / "tma_descriptor.cu", "-Xlinker", plain.driver)])
    (encoded,), (launch,) = run.events(TensorMap), run.events(Launch)
    assert encoded.shape == TensorShape((1024, 1024), (4 << 20,), 32)
    assert encoded.descriptor in launch.arguments
    assert "cuTensorMapEncodeTiled" in source_line(run.recording.ledger.stack_of(encoded)[0])
