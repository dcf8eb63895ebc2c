"""Checks of any image against ga-tools, an assembler that shares nothing with ours."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from dfc.backends.ga144.machine.disassembler import listing
from dfc.backends.ga144.machine.ga_source import OLD_NAMES, ga_source
from dfc.backends.ga144.machine.isa import Op, decode

# The library and not the `ga` command, whose --json fails on newer Pythons. It keeps its state in
# globals and exits on errors, so it gets a process of its own.
_SCRIPT = """
import json, sys, ga_tools
ga_tools.include_file(sys.argv[1])
ga_tools.do_compile()
print(json.dumps({n: node.json() for n, node in ga_tools.get_chip().nodes.items()}))
"""


def assert_listing_assembles(image):
    """ga-tools turns the mnemonics of `listing(image)` into the image's words."""
    renamed = {op.mnemonic: name for op, name in OLD_NAMES.items()}
    lines = []
    for line in listing(image).splitlines():
        match line.partition("\\")[0].split():
            case ["node", number]:
                lines.append(f"node {int(number)} asm")
            case [_address, *tokens]:
                lines.append(" ".join(renamed.get(token, token) for token in tokens))
    assembled = _assemble("\n".join(lines) + "\n")
    assert {number: tuple(node["ram"]) for number, node in assembled.items()} == {
        number: node.ram for number, node in image.nodes.items()
    }


def assert_ga_source_loads(image):
    """ga-tools turns `ga_source(image)` into the image's RAM, P, A, B and stacks."""
    assembled = _assemble(ga_source(image))
    assert assembled.keys() == image.nodes.keys()
    for number, node in image.nodes.items():
        theirs = assembled[number]
        assert (tuple(theirs["ram"]), theirs["p"]) == (node.ram or (0,), node.p), number
        assert (theirs["a"], theirs["b"], theirs["io"]) == (None, None, None), number
        assert _boot(theirs["boot_code"]) == (node.a, node.b, node.stack, node.rstack), number


def _assemble(source):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.ga")
        path.write_text(source)
        done = subprocess.run([sys.executable, "-c", _SCRIPT, path], capture_output=True, text=True)
    # Errors go to stdout with status 0, so only output that parses means success.
    assert done.stdout.startswith("{"), done.stdout + done.stderr
    return {int(number): node for number, node in json.loads(done.stdout).items()}


def _boot(code):
    """What boot code leaves in A, B and the stacks."""
    registers, stack, rstack = {}, [], []
    words = iter(code)
    for word in words:
        for op in decode(word).ops:
            if op == Op.FETCH_P:
                stack.append(next(words))
                assert len(stack) <= 10
            elif op == Op.TO_RETURN:
                rstack.append(stack.pop())
            elif op != Op.NOP:
                assert op in (Op.SET_A, Op.SET_B)
                registers[op] = stack.pop()
    return registers.get(Op.SET_A), registers.get(Op.SET_B), tuple(stack), tuple(rstack)
