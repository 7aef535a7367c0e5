"""On a driver that cannot describe a kernel, its name and parameters come from the image."""

import random
import struct
import subprocess

import pytest
from recorder_rig import HERE

from tracer.session.ledger import Launch
from tracer.system import toolchain

SOURCE = HERE / "programs" / "real_kernel.cu"
NAME, LAYOUT = "_Z5shiftcPf6Windowi", ((0, 1), (8, 8), (16, 16), (32, 4))
FORMS = {
    "cubin": ["-cubin", "-arch=sm_90"],
    "ptx": ["-ptx", "-arch=sm_80"],
    "packed cubin": ["-fatbin", "-arch=sm_90", "--compress-mode=size"],
    "packed ptx": ["-fatbin", "-arch=compute_75"],
}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    nvcc, folder = toolchain.find("nvcc") or pytest.skip("needs nvcc"), tmp_path_factory.mktemp("images")
    for form, flags in FORMS.items():
        subprocess.run([nvcc, *flags, SOURCE, "-o", folder / form], check=True)
    return folder


def launches(rig, image):
    run = rig.run("lookups each_way", env={"STUB_OLD_DRIVER": "1", "IMAGE": str(image)})
    return [(launch.kernel, launch.layout) for launch in run.events(Launch)]


@pytest.mark.parametrize("form", FORMS)
def test_each_way_to_a_handle_gives_them_until_its_image_is_unloaded(rig, images, form):
    *loaded, unloaded = launches(rig, images / form)
    assert loaded == [(NAME, LAYOUT)] * 5 and unloaded[0] != NAME and unloaded[1] == ()


def test_a_program_of_the_runtime_has_its_arguments(plain):
    (launch,) = plain.run([plain.cuda_program(SOURCE)], env={"STUB_OLD_DRIVER": "1"}).events(Launch)
    assert launch.kernel == NAME and struct.unpack("cPhdi", launch.arguments)[2:] == (5, 0.5, 7)


@pytest.mark.parametrize(
    ("parameters", "layout"),
    [
        ("", ()),
        (".param .u32 n, // .param .u8 gone,\r\n /* ) */ .param .f64 x", ((0, 4), (8, 8))),
        (".param .u16 n, .param .u64 .ptr .global .align 1 p", ((0, 2), (8, 8))),
        (".param .u8 a, .param .align 16 .b8 v[32], .param .b8 c", ((0, 1), (16, 32), (48, 1))),
        (".param .u32 n, .param .align 64 .b8 map[128]", ()),
        (".param .u32 n, .param .texref t", ()),
    ],
)
def test_parameters_of_ptx_are_laid_out_or_left_unknown(plain, tmp_path, parameters, layout):
    (tmp_path / "ptx").write_text(
        f".version 8.0\n.target sm_80\n.visible .entry {NAME}({parameters}) {{ ret; }}"
    )
    assert launches(plain, tmp_path / "ptx")[0] == (NAME, layout)


@pytest.mark.parametrize("form", ["cubin", "ptx"])
def test_a_damaged_image_does_no_harm(rig, images, tmp_path, form):
    chance, whole = random.Random(form), (images / form).read_bytes()
    for number in range(300):
        image = bytearray(whole if number % 3 else whole[: chance.randrange(1, len(whole))])
        for _ in range(8):
            image[chance.randrange(len(image))] = chance.choice([0x17, 0xFF, *b'/*"[(.'])
        (tmp_path / f"image.{number}").write_bytes(image)
    variables = {"STUB_OLD_DRIVER": "1", "IMAGE": str(tmp_path / "image")}
    assert rig.run("lookups load_numbered_files 300", env=variables).process.returncode == 0
