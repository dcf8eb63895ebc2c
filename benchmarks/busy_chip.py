"""The simulator's speed with all 144 nodes at work: `python -m benchmarks.busy_chip`."""

import time
from itertools import pairwise

from dfc.backends.ga144.machine.assembler import assemble
from dfc.backends.ga144.machine.chip import COLUMNS, ROWS, port_towards
from dfc.backends.ga144.machine.image import Host, Image, Node, Transfer
from dfc.backends.ga144.machine.simulate import run
from dfc.compiler.ir.values import Session

# Takes a word from B, stirs it with arithmetic, RAM and a branch, and passes it on.
STAGE = """
start: @b @p >r .
       {count}
stir:  dup 2* . +
       @p a! @ .
       salt
       xor -if even
       inv . . .
even:  next stir
       @p a! ! .
       {onward}
       jump start
salt:  {salt}
"""


def busy_image(turns: int = 4) -> Image:
    """A pipeline through every node, in which each stirs a word `turns` times."""
    path = _tour()
    nodes = {}
    for (before, node), after in zip(pairwise(path), path[2:], strict=False):
        code = STAGE.format(count=turns - 1, onward=port_towards(node, after), salt=node)
        nodes[node] = Node(assemble(code), p=0, b=port_towards(node, before))
    feed = Host(path[0], (), (Transfer(path[1], True, name="block", width=18),))
    drain = Host(path[-1], (), (Transfer(path[-2], False, name="result", width=18),))
    return Image(nodes, ((feed, drain),))


def instructions_per_second(blocks: int = 10_000) -> float:
    image = busy_image()
    session = Session({}, tuple({"block": block} for block in range(blocks)))
    start = time.process_time()
    instructions = run(image, [session]).instructions
    return instructions / (time.process_time() - start)


def _tour() -> list[int]:
    """From 708 along the top row, up and down the columns beneath it, and back to 709."""
    top = [100 * (ROWS - 1) + column for column in range(COLUMNS)]
    path = top[8::-1]
    for column in range(COLUMNS):
        rows = range(ROWS - 1)
        path += [100 * row + column for row in (rows if column % 2 else reversed(rows))]
    return path + top[:8:-1]


if __name__ == "__main__":
    print(f"{instructions_per_second() / 1e6:.0f} million instructions a second")
