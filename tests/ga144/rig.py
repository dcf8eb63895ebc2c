"""Small images for tests: node 608 under the host 708, with 607, 609 and 508 around it."""

from dfc.backends.ga144.machine.assembler import assemble
from dfc.backends.ga144.machine.chip import DOWN
from dfc.backends.ga144.machine.image import Host, Image, Node, Transfer
from dfc.backends.ga144.machine.simulate import run
from dfc.compiler.ir.values import Session

MASK = 0x3FFFF


def node(code="", p=0, **state):
    """A node from its listing, in which `|` also ends a word."""
    return Node(assemble(code.replace("|", "\n")), p, **state)


def rig(code, *, sends=1, reads=1, width=18, others=None, **state):
    """608 runs `code` with B at the host, and has 609 on its right, 607 left and 508 up.

    The host sends the fields of `x`, lowest first, and reads those of the result likewise.
    """
    block = (
        *(Transfer(608, True, name="x", bit=18 * i, width=width) for i in range(sends)),
        *(Transfer(608, False, name="result", bit=18 * i, width=18) for i in range(reads)),
    )
    nodes = {608: node(code, **{"b": DOWN, **state}), **(others or {})}
    return Image(nodes, ((Host(708, (), block),),))


def blocks(*values):
    return [Session({}, tuple({"x": value} for value in values))]


def answers(image, *words, **options):
    """The words that the host reads after sending `words`."""
    value = sum(word << 18 * i for i, word in enumerate(words))
    result = run(image, blocks(value), **options).results[0][0]
    reads = sum(not transfer.inbound for transfer in image.instances[0][0].block)
    return [result >> 18 * i & MASK for i in range(reads)]
