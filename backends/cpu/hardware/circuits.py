"""What a circuit computes and how long it takes, and a rough estimate of its logic."""

from collections.abc import Sequence
from typing import NamedTuple

from dfc.backends.cpu.program import Circuit, CpuStep, Extra, steps_text
from dfc.plugin import Kind, evaluate

_MOVES = (Kind.SHL, Kind.SHR, Kind.ROL, Kind.ROR, Kind.SLICE)


class Logic(NamedTuple):
    gates: int
    depth: int  # gates on the longest path


def compute(circuits: Sequence[Circuit], number: int, operands: int) -> tuple[int, int]:
    """The packed results, and the cycles."""
    circuit = circuits[number]
    steps, cycles = circuit.steps, circuit.cycles
    values = [operands & (1 << steps[0].width) - 1]
    for kind, width, args, attr, _ in steps[1:]:
        if kind is Kind.CONST:
            values.append(attr)
        elif isinstance(kind, Kind):
            widths = [steps[arg].width for arg in args] if kind is Kind.CONCAT else ()
            values.append(evaluate(kind, width, [values[arg] for arg in args], widths, attr))
        else:
            value, inner = compute(circuits, attr, values[args[0]])
            values.append(value)
            cycles += inner
    return values[-1], cycles


def logic_of(circuits: Sequence[Circuit]) -> list[Logic]:
    """Each circuit laid out flat, with two-input gates. A call of another adds only its depth."""
    found: list[Logic] = []
    for circuit in circuits:
        gates, depths = 0, [0]
        for step in circuit.steps[1:]:
            if step.kind is Extra.CALL:
                own = Logic(0, found[step.attr].depth)
            else:
                own = _logic(step, [circuit.steps[arg] for arg in step.args])
            gates += own.gates
            depths.append(own.depth + max((depths[arg] for arg in step.args), default=0))
        found.append(Logic(gates, depths[-1]))
    return found


def gates_of(circuits: Sequence[Circuit]) -> int:
    """The circuits of one layer are taken to share the logic of the largest."""
    largest: dict[str, int] = {}
    for circuit, logic in zip(circuits, logic_of(circuits), strict=True):
        largest[circuit.layer] = max(largest.get(circuit.layer, 0), logic.gates)
    return sum(largest.values())


def _logic(step: CpuStep, args: Sequence[CpuStep]) -> Logic:
    bits = max([step.width, *(arg.width for arg in args[:1])])
    levels = bits.bit_length()
    constants = [arg.attr for arg in args if arg.kind is Kind.CONST]
    match step.kind:
        case Kind.CONST | Kind.CONCAT:
            return Logic(0, 0)
        case kind if kind in _MOVES:
            stages = 0 if args[1].kind is Kind.CONST else min(args[1].width, levels)
            return Logic(3 * bits * stages, 2 * stages)
        case Kind.XOR | Kind.AND | Kind.OR | Kind.NOT:
            return Logic(0, 0) if constants else Logic(bits, 1)
        case Kind.SELECT | Kind.PICK:
            return Logic(3 * step.width * (len(args) - 2), 2 * args[0].width)
        case Kind.LOOKUP:
            return Logic(len(step.attr) * step.width // 4 + 1, 2 * args[0].width)
        case Kind.MUL | Kind.GFMUL:
            rows = constants[0].bit_count() if constants else bits
            return Logic((3 if step.kind is Kind.MUL else 2) * bits * rows, 3 * rows.bit_length())
        case Kind.MONTMUL | Kind.GFINV:
            return Logic(12 * bits * bits, 4 * bits)
        case Kind.ADDMOD | Kind.SUBMOD:
            return Logic(15 * bits, 4 * levels)
    return Logic(6 * bits, 2 * levels)


def circuits_text(circuits: Sequence[Circuit]) -> str:
    lines: list[str] = []
    for number, circuit in enumerate(circuits):
        kind = "instruction" if circuit.is_instruction else "accelerator"
        lines.append(f"circuit {number}: {kind} {circuit.layer}, {circuit.cycles} cycles")
        lines += (line.removesuffix("  # ") for line in steps_text(circuit.steps))
    return "\n".join(lines) or "no layer is in hardware"
