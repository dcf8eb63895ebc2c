"""The user's names, as C can take them.

Each gets a prefix or a suffix that no keyword, no standard macro and no name of ours has.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from dfc.backends.cpu.program import CpuProgram
from dfc.plugin import Port

PREFIX = re.compile("[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")
LONGEST = 40


def plain(name: str) -> str:
    """Letters and digits with single underscores between. Comments take this too."""
    return "_".join(re.findall("[A-Za-z0-9]+", name[:LONGEST]))


def prefix_from(name: str) -> str:
    return text if (text := plain(name))[:1].isalpha() else plain(f"df_{text}")


def size_of(port: Port) -> int:
    return port.count * port.stride // 8


@dataclass(frozen=True, slots=True)
class Buffer:
    port: Port
    parameter: str
    macro: str  # for its size


class Names:
    def __init__(self, program: CpuProgram) -> None:
        self.prefix = prefix_from(program.prefix)
        self.context = f"{self.prefix}_context"
        upper = self.prefix.upper()
        self.result = Buffer(program.signature.result, "result", f"{upper}_RESULT_BYTES")
        # By the input's number. An empty one has no parameter.
        self.inputs: dict[int, Buffer] = {}
        taken = {"RESULT"}
        for number, port in enumerate(program.signature.inputs):
            name = plain(port.name) or "input"
            while name.upper() in taken:
                name += f"_{number}"
            taken.add(name.upper())
            if size_of(port):
                self.inputs[number] = Buffer(port, f"in_{name}", f"{upper}_{name.upper()}_BYTES")

    def inputs_of(self, *, once: bool) -> dict[int, Buffer]:
        return {n: each for n, each in self.inputs.items() if each.port.once == once}


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]
