"""A circuit is an R-type instruction in the space that RISC-V leaves for custom ones.

An instruction has its operands in rs1 and rs2 and its result in rd. An accelerator has the address
of its operands in rs1, and that of its results in rs2. funct3 and funct7 hold the circuit's number.
"""

from typing import NamedTuple

MOST_CIRCUITS = 1 << 10

_OPCODES = {True: 0x0B, False: 0x2B}  # custom-0 for an instruction, custom-1 for an accelerator


class Custom(NamedTuple):
    circuit: int
    is_instruction: bool
    rd: int
    rs1: int
    rs2: int


def assembly(circuit: int, is_instruction: bool) -> str:
    """The directive up to its registers."""
    return f".insn r {_OPCODES[is_instruction]:#04x}, {circuit >> 7}, {circuit & 0x7F}"


def decode(word: int) -> Custom | None:
    if word & 0x7F not in _OPCODES.values():
        return None
    circuit = (word >> 12 & 7) << 7 | word >> 25
    registers = (word >> at & 31 for at in (7, 15, 20))
    return Custom(circuit, word & 0x7F == _OPCODES[True], *registers)
