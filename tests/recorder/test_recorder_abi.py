"""The recorder's own declarations against the toolkit's, and what its library asks of the system."""

import re
import subprocess

import pytest
from driver_headers import NEWEST_CHECKED, ROWS
from recorder_rig import NATIVE

from tracer.recorder import library_path

SAME_TYPE = '_Static_assert(__builtin_types_compatible_p({0}, {1}), "{0}");'
TYPES = (NATIVE / "driver/cuda_types.h").read_text()


def compile_and_run(folder, include, source):
    command = ["gcc", "-x", "c", "-", f"-I{include}", "-o", folder / "check"]
    built = subprocess.run(command, input=source, text=True, capture_output=True)
    assert built.returncode == 0, built.stderr
    return subprocess.check_output([folder / "check"], text=True).splitlines()


def forms(toolkit, api):
    text = (toolkit / "cudaTypedefs.h").read_text()
    return {(int(since), suffix) for since, suffix in re.findall(rf"\*PFN_{api}_v(\d+)(_pt..)?\)", text)}


def test_every_row_has_the_toolkits_parameters(toolkit, tmp_path):
    assert len(ROWS) == len(
        re.findall(r"^[A-Z]+\(", (NATIVE / "driver/entry_points.def").read_text(), re.MULTILINE)
    )
    checks = []
    for _, _, suffix, api, since, parameters in ROWS:
        twin = min((v for v, s in forms(toolkit, api) if s == suffix and v >= int(since)), default=0)
        has_plain_form = (int(since), "") in forms(toolkit, api)
        assert has_plain_form or suffix, api
        names = [f"{since}"] * has_plain_form + [f"{twin}{suffix}"] * bool(suffix)
        checks += [SAME_TYPE.format(f"PFN_{api}_v{name}", f"CUresult (*){parameters}") for name in names]
    with_old_forms = "#define __CUDA_API_VERSION_INTERNAL\n#include <cudaTypedefs.h>"
    compile_and_run(tmp_path, toolkit, "\n".join([with_old_forms, *checks, "int main() {}"]))


def test_no_later_form_of_a_wrapped_function_is_missing(toolkit):
    wrapped = [(api, int(since)) for kind, _, _, api, since, _ in ROWS if kind != "CALLED"]
    streamed = {api for kind, _, _, api, _, _ in ROWS if kind == "STREAMED"}
    for api in dict(wrapped):
        ours = {since for name, since in wrapped if name == api}
        theirs = {v for v, suffix in forms(toolkit, api) if not suffix and min(ours) <= v <= NEWEST_CHECKED}
        assert theirs <= ours, api
        assert any(suffix for _, suffix in forms(toolkit, api)) == (api in streamed), api


def leaves(body):
    """The paths of a structure's fields."""
    while inner := re.search(r"(?:struct|union) \{([^{}]*)\} ?(\w*);", body):
        prefix = inner[2] and f"{inner[2]}."
        body = body.replace(inner[0], "".join(f"int {prefix}{path};" for path in leaves(inner[1])))
    return re.findall(r"([\w.]+)(?:\[\d+\])?[,;]", body)


def test_every_size_offset_and_constant_is_the_toolkits(toolkit, tmp_path):
    facts = re.findall(r"^(?:    |#define )(CU\w+) [=(]", TYPES, re.MULTILINE)
    for body, names in re.findall(r"^typedef struct \{$(.*?)^\} ([\w, ]+);", TYPES, re.MULTILINE | re.DOTALL):
        for name in names.split(", "):
            facts.append(f"sizeof({name})")
            facts += [f"offsetof({name}, {path})" for path in leaves(body) if "reserved" not in path]
    assert len(facts) > 150
    body = "".join(f'printf("{fact} %ld\\n", (long){fact});' for fact in facts)
    ours, theirs = (
        compile_and_run(
            tmp_path,
            folder,
            f"#include <stdio.h>\n#include <stddef.h>\n#include <{header}>\nint main() {{{body}}}",
        )
        for folder, header in [(NATIVE, "driver/cuda_types.h"), (toolkit, "cuda.h")]
    )
    assert ours == theirs


@pytest.mark.parametrize("form", ["-DNOTHING", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"])
def test_every_function_that_a_program_can_link_has_a_gate_or_needs_none(toolkit, form):
    header = subprocess.check_output(["gcc", "-E", form, toolkit / "cuda.h"], text=True)
    declared = set(re.findall(r"CUresult\s+(cu\w+)\s*\(", header))
    ungated = re.findall(
        r'"(cu\w+)"', re.search(r"UNGATED\[\] = (.*?);", (NATIVE / "driver/gates.c").read_text(), re.S)[1]
    )
    exported = set(subprocess.check_output(["nm", "-D", "--defined-only", library_path()], text=True).split())
    assert len(declared) > 400
    assert {name for name in declared - exported if not name.startswith(tuple(ungated))} == set()


def test_the_library_needs_no_glibc_newer_than_2_28():
    listing = subprocess.check_output(["objdump", "-p", "-T", library_path()], text=True)
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", listing)) <= 28
    needed = set(re.findall(r"NEEDED +(lib\S+)", listing))
    assert needed == {"libc.so.6", "libdl.so.2", "libpthread.so.0"}
