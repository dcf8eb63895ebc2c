"""The machines that `dfc explore` tries: the user's, with one more layer in hardware each."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dfc.backends.cpu.hardware.circuits import logic_of
from dfc.backends.cpu.hardware.extract import calls_in, extract
from dfc.backends.cpu.hardware.machine import Layer, Machine
from dfc.plugin import CompileError, Graph, needed, varying

_MOST_LAYERS = 12
_GATES_A_CYCLE = 32  # on the longest path


def variations(graph: Graph, machine: Machine) -> Iterator[tuple[str, Machine]]:
    """Each with a name. The last has the outermost layers that can be instructions."""
    varies = varying(graph)
    work: Counter[str] = Counter()
    nestings: set[tuple[str, ...]] = set()  # the innermost layer first
    for _, chain in calls_in(graph, [value for value in needed(graph) if varies[value]]):
        work.update({scope.layer: 1 for scope in chain})
        nestings.add(tuple(scope.layer for scope in chain))
    names = [name for name, _ in work.most_common() if name not in machine]
    layers = {name: layer for name in names[:_MOST_LAYERS] if (layer := _assumed(graph, name))}
    for name, layer in layers.items():
        yield name, {**machine, name: layer}
    # An instruction's cycles are for all its logic, so one inside it would be paid for twice.
    narrow = {name for name, layer in layers.items() if layer.is_instruction}
    outermost = {next((n for n in reversed(each) if n in narrow), None) for each in nestings}
    instructions = {name: layer for name, layer in layers.items() if name in outermost}
    if len(instructions) > 1:
        yield "all-instructions", {**machine, **instructions}


def _assumed(graph: Graph, name: str) -> Layer | None:
    """An instruction if its operands allow. An accelerator also moves one limb a cycle."""
    for layer in (Layer(is_instruction=True), Layer(is_instruction=False)):
        with suppress(CompileError):
            _, circuits = extract(graph, {name: layer})
            depth = max(logic.depth for logic in logic_of(circuits))
            moved = max(each.operand_limbs + each.result_limbs for each in circuits)
            cycles = max(-(-depth // _GATES_A_CYCLE), 1)
            return replace(layer, cycles=cycles, start_cycles=0 if layer.is_instruction else moved)
    return None
