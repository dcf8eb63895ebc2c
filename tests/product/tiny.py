"""A one-node program and images for it, to test the driver apart from the mapper."""

from dataclasses import replace
from pathlib import Path

from dfc.backends.ga144.backend import GA144
from dfc.backends.ga144.machine.assembler import assemble
from dfc.backends.ga144.machine.chip import port_towards
from dfc.backends.ga144.machine.image import Host, Image, Node, Transfer

SOURCE = """\
cipher mask(once key: u16, block: u16) -> u16 = key ^ block
test mask(0x1234, 0x00ff) == 0x12cb
"""

# FIPS 197, appendix C.1.
KEY = "000102030405060708090a0b0c0d0e0f"
PLAINTEXT = "00112233445566778899aabbccddeeff"
CIPHERTEXT = "69c4e0d86a7b0430d8cdb78070b4c55a"

CODE = """
start: @b if block
       drop @b a! .
       jump start
block: drop @b a .
       {work}
       !b jump start
"""


def image(work="xor"):
    node = Node(assemble(CODE.format(work=work)), p=0, b=port_towards(608, 708), layers=("mask",))
    session = (Transfer(608, True, 1), Transfer(608, True, name="key", width=16))
    block = (
        Transfer(608, True, 0),
        Transfer(608, True, name="block", width=16),
        Transfer(608, False, name="result", width=16),
    )
    return Image({608: node}, ((Host(708, session, block),),))


def install(monkeypatch, work="xor"):
    """Write tiny.df, and make the back end answer any graph with the image for `work`."""
    Path("tiny.df").write_text(SOURCE)

    def answer(self, graph, settings, progress, dump):
        return replace(image(work), signature=graph.signature)

    monkeypatch.setattr(GA144, "compile", answer)
