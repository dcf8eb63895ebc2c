"""Finding the nodes of an image that were edited."""

from dataclasses import replace

import pytest

from dfc.backends.ga144.machine.changes import describe_changes
from dfc.backends.ga144.machine.image_file import from_json, to_json
from dfc.dsl import load_text
from tests.ga144.rig import node, rig

GRAPH = load_text("""layer late(x: u8) -> u8 = x + 1
    layer early(x: u8) -> u8 = x ^ 1
    cipher f(x: u8) -> u8 = late(early(x))""").graph()
OTHERS = {508: node(), 607: node(layers=("late",)), 609: node(layers=("late", "early"))}


def saved(image):
    return from_json(to_json(image), "f.json")


def edited(*numbers, **change):
    image = saved(rig("@b !b jump 0", others=OTHERS))
    nodes = {number: replace(image.nodes[number], **change) for number in numbers}
    return saved(replace(image, nodes={**image.nodes, **nodes}))


@pytest.mark.parametrize(
    "change", [{"ram": (0,)}, {"p": 1}, {"a": 0}, {"b": 0}, {"stack": (0,)}, {"rstack": (0,)}]
)
def test_any_part_of_the_start_state_counts(change):
    told = describe_changes(edited(607, **change), None)
    assert told == "node 607 has changed since it was compiled; it serves `late`"


def test_notes_for_people_do_not_count():
    assert describe_changes(edited(607, role="relay", layers=()), GRAPH) is None


def test_a_node_without_a_checksum_is_not_blamed():
    assert describe_changes(rig("@b !b jump 0"), GRAPH) is None


def test_the_earliest_layer_comes_first():
    assert describe_changes(edited(508, 607, 609, p=1), GRAPH).splitlines() == [
        "node 609 has changed since it was compiled; it serves `early`, `late`",
        "node 607 has changed since it was compiled; it serves `late`",
        "node 508 has changed since it was compiled",
    ]
