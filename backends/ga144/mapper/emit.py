"""Turns a finished plan into an image."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from dfc.backends.ga144 import _search
from dfc.backends.ga144.machine.chip import NODES, RAM_WORDS, port_towards
from dfc.backends.ga144.machine.image import Host, Image, Node, Transfer
from dfc.backends.ga144.machine.isa import Op, encode
from dfc.backends.ga144.mapper.atoms import Field, Role, atom_text
from dfc.backends.ga144.mapper.lines import source_lines
from dfc.backends.ga144.mapper.problem import Problem
from dfc.compiler.ir.loop_tree import LoopTree, leaves

FLAG_BLOCK = 0
_SESSION_FLAG, _BLOCK_FLAG = 1, 0


def emit(problem: Problem, plan: _search.Annealer) -> Image:
    atoms = problem.program.atoms
    nodes = {
        NODES[cell]: _node(problem, plan, cell) for cell, words in enumerate(plan.words()) if words
    }
    for cell, number, part, server in plan.banks():
        table = problem.tables[number]
        words = table.words[part * RAM_WORDS : (part + 1) * RAM_WORDS]
        served = [
            i for _, i, *_ in plan.node_schedule(server) if i >= 0 and atoms[i].table == table
        ]
        nodes[NODES[cell]] = Node(
            words,
            p=port_towards(NODES[cell], NODES[server]),
            a=0 if table.swept else None,
            role="memory" if table.memory else "table",
            layers=tuple(dict.fromkeys(atoms[index].layer for index in served)),
            data=frozenset(range(len(words))),
            lines=source_lines(problem, served),
        )
    hosts = tuple(_host(problem, plan, cell) for cell in dict.fromkeys(plan.hosts()))
    return Image(dict(sorted(nodes.items())), (hosts,), problem.program.signature)


def _node(problem: Problem, plan: _search.Annealer, cell: int) -> Node:
    origin, start, code, bases, a, b, stack_cells = plan.code(cell)
    # Variables start as zero, so that work which runs before they are set sees well-formed words.
    ram = [0] * origin
    for number, base in bases.items():
        table = problem.tables[number]
        if not table.banks:
            ram[base : base + len(table.words)] = table.words
    for opcodes, value in code:
        ops = [Op(opcode) for opcode in opcodes]
        ram.append(encode(ops, value if ops[-1].has_target else None) if ops else value)
    layers: Counter[str] = Counter()
    for _, index, *_ in plan.node_schedule(cell):
        if index >= 0:
            atom = problem.program.atoms[index]
            layers[atom.layer] += round(problem.times[index] * problem.program.runs[atom.block])
    return Node(
        tuple(ram),
        p=start,
        a=a if a >= 0 else None,
        b=b if b >= 0 else None,
        stack=(0,) * stack_cells,
        role="compute" if layers else "relay",
        layers=tuple(layer for layer, _ in layers.most_common()),
        data=frozenset(range(origin)),
        lines=source_lines(problem, [i for _, i, *_ in plan.node_schedule(cell) if i >= 0]),
    )


def _host(problem: Problem, plan: _search.Annealer, cell: int) -> Host:
    program = problem.program
    fields = {
        (atom.role, value): atom.subject
        for atom in program.atoms
        if isinstance(atom.subject, Field)
        for value in atom.inputs + atom.outputs
    }
    hops = defaultdict(list)
    for block, atom, value, source, target in plan.node_schedule(cell):
        if atom < 0:
            hops[block].append((value, source == cell, NODES[source + target - cell]))
    runs: Counter[int] = Counter()

    def transfers(sequence: LoopTree[int], flag: int) -> Iterator[Transfer]:
        for _, _, neighbour in hops[FLAG_BLOCK]:
            yield Transfer(neighbour, inbound=True, value=flag)
        for block in leaves(sequence):  # the host takes no part in a kept loop
            for value, inbound, neighbour in hops[block]:
                field = fields[Role.INPUT if inbound else Role.OUTPUT, problem.values[value]]
                name, bit = field.places[runs[block]]
                yield Transfer(neighbour, inbound, None, name, bit, field.width)
            runs[block] += 1

    session = tuple(transfers(program.session, _SESSION_FLAG))
    return Host(NODES[cell], session, tuple(transfers(program.block, _BLOCK_FLAG)))


def plan_text(problem: Problem, plan: _search.Annealer) -> str:
    """Each node's events in order, with values named as in the listing of atoms."""
    lines = []
    for cell, words in enumerate(plan.words()):
        if schedule := plan.node_schedule(cell):
            lines.append(f"node {NODES[cell]:03}, {words} words:")
        for block, index, value, source, target in schedule:
            if index >= 0:
                event = atom_text(problem.program.atoms[index])
            else:
                name = "flag" if block == FLAG_BLOCK else f"%{problem.values[value]}"
                way = "to" if source == cell else "from"
                event = f"{name} {way} {NODES[source + target - cell]:03}"
            lines.append(f"  block {block}: {event}")
    return "\n".join(lines)
