"""The recorder's files include one another in one direction, which CMakeLists.txt states."""

import re

import networkx as nx
from recorder_rig import NATIVE

LAYERS = re.search(r"set\(layers (.*)\)", (NATIVE / "CMakeLists.txt").read_text())[1].split()
INCLUDES = [
    (f"{layer}/{path.stem}", included)
    for layer in LAYERS
    for path in (NATIVE / layer).glob("*.[ch]")
    for included in re.findall(r'#include "(.+)\.h"', path.read_text())
]


def height(unit):
    return LAYERS.index(unit.partition("/")[0])


def test_no_file_includes_one_from_a_later_folder():
    assert INCLUDES and [(user, used) for user, used in INCLUDES if height(used) > height(user)] == []


def test_no_files_include_each_other():
    graph = nx.DiGraph((user, used) for user, used in INCLUDES if user != used)
    assert [units for units in nx.strongly_connected_components(graph) if len(units) > 1] == []
