"""Runs a routine, so that rolling can be checked against the graph before any target sees it."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.loop_tree import leaves
from dfc.compiler.ir.routine import Access, Routine
from dfc.compiler.ir.semantics import evaluate
from dfc.compiler.ir.values import Session


def replay(routine: Routine, session: Session) -> list[int]:
    """The result of each block of the session."""
    machine = _Machine(routine)
    machine.run(leaves(routine.session, sys.maxsize), session.once, before := Counter[int]())
    return [
        machine.run(leaves(routine.block, sys.maxsize), block, before.copy())
        for block in session.blocks
    ]


def stored_addresses(routine: Routine) -> dict[int, list[int]]:
    """For each memory, where a session of one block stores, in order. No data decides that."""
    machine, sequence = (
        _Machine(routine),
        [*leaves((*routine.session, *routine.block), sys.maxsize)],
    )
    storing = [any(i.kind is Access.STORE for i in block) for block in routine.blocks]
    while sequence and not storing[sequence[-1]]:
        sequence.pop()
    machine.run(sequence, defaultdict(int), Counter())
    return machine.addresses


class _Machine:
    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self._variables: dict[int, int] = defaultdict(int)
        self._memories: dict[tuple[int, int], int] = defaultdict(int)
        self.addresses: dict[int, list[int]] = defaultdict(list)

    def run(self, sequence: Iterable[int], inputs: Mapping[str, int], runs: Counter[int]) -> int:
        result = 0
        for number in sequence:
            result |= self._run_block(number, runs[number], inputs)
            runs[number] += 1
        return result

    def _run_block(self, number: int, run: int, inputs: Mapping[str, int]) -> int:
        signature, block = self._routine.signature, self._routine.blocks[number]
        values: list[int] = []
        written = {}
        result = 0
        for instruction in block:
            kind, width = instruction.kind, instruction.width
            attr: Any = instruction.attr
            args = [values[arg] for arg in instruction.args]
            value = 0
            match kind:
                case Kind.CONST:
                    value = attr
                case Kind.LOOKUP:
                    value = attr[args[0] % len(attr)]
                case Kind():
                    widths = [block[arg].width for arg in instruction.args]
                    value = evaluate(kind, width, args, widths, attr)
                case Access.READ:
                    value = self._variables[attr]
                case Access.WRITE:
                    written[attr] = args[0]
                case Access.LOAD:
                    value = self._memories[attr, args[0]]
                case Access.STORE:
                    self._memories[attr, args[0]] = args[1]
                    self.addresses[attr].append(args[0])
                case Access.RECEIVE:
                    port = signature.inputs[attr[run][0]]
                    value = inputs[port.name] >> port.bit_of(attr[run][1]) & (1 << width) - 1
                case Access.SEND:
                    result |= args[0] << signature.result.bit_of(attr[run])
            values.append(value)
        self._variables.update(written)
        return result
