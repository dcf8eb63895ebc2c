"""Runs ga-tools, and refuses the mistakes that it would assemble into other code or loop on.

ga-tools keeps its state in globals, prints its errors and then exits, so `source.py` gives this
file a process of its own. It reads a job on stdin, and its last line is the chips, both in JSON.
"""

import json
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import count
from typing import Any

_MOST_INCLUDES = 200
# By the slot of a transfer, the bits in which its target must agree with P, besides P9 and the
# mirror of RAM. Only slot 0 reaches a port.
_KEPT_BITS = (0, 0x100, 0x1B8)


def main() -> None:
    name, text, baud, may_include = json.load(sys.stdin)
    ga: Any = import_module("ga_tools")
    _guard_parser(ga, may_include)
    ga.set_baud(baud)
    ga.include_string(text, name)
    nodes = [node for chip in ga.get_chips().values() for node in chip.nodes.values()]
    try:
        ga.do_compile()
        chips = [
            {number: {**node.json(), "p": node.start_addr()} for number, node in chip.nodes.items()}
            for chip in ga.get_chips().values()
        ]
    except (AttributeError, TypeError):
        for node in nodes:
            if node.stack:
                sys.exit(f"node {node.coord:03} has an `if` without its `then`")
        raise
    for node in nodes:
        if node.asm_node:
            _check_reach(node)
    print("\n" + json.dumps([chip for chip in chips if chip]))


def _guard_parser(ga: Any, may_include: bool) -> None:
    include_file, parse, includes = ga.Parser.include_file, ga.Parser.parse, count(1)

    def guarded_include(parser: Any) -> None:
        if not may_include:
            ga.throw_error("a driver cannot use `include`")
        if next(includes) > _MOST_INCLUDES:
            ga.throw_error(f"over {_MOST_INCLUDES} files are included: does one include itself?")
        try:
            include_file(parser)
        except OSError as error:
            ga.throw_error(f"cannot read {error.filename}: {error.strerror}")

    def guarded_parse(parser: Any) -> Any:
        try:
            chips = parse(parser)
        except AttributeError:
            if parser.current_node is None:
                ga.throw_error("this code comes before any line like `node 708`")
            raise
        for node in (node for chip in chips.values() for node in chip.values() if node.asm):
            for line in node.tokens:
                if fault := _line_fault(ga.defs, [token.value for token in line]):
                    ga.defs.set_current_token(line[0])
                    ga.throw_error(fault)
        return chips

    ga.Parser.include_file, ga.Parser.parse = guarded_include, guarded_parse


def _line_fault(defs: Any, words: Sequence[str]) -> str | None:
    """In an `asm` node, where a line is one word of code or data."""
    if words[0] == ":":
        return "a label needs a line of its own in an `asm` node" if words[2:] else None
    if len(words) == 1 and words[0] not in defs.opcodes:
        return None
    if words[0] in ("/p", "/a", "/b", "/io", "org"):
        return f"ga-tools has no `{words[0]}` in an `asm` node"
    for slot, op in enumerate(words):
        if op not in defs.opcodes:
            return f"invalid op: {op}"
        if slot > 3 or (slot == 3 and op not in defs.last_slot_ops):
            return f"`{op}` does not fit in this word"
        if op in defs.address_required:
            return None if len(words) == slot + 2 else f"`{op}` ends its word with one target"
        if op in defs.ops_using_rest_of_word:
            return None
    return None


def _check_reach(node: Any) -> None:
    word = node.ram
    while word:
        if word.addr_sym is not None:
            literals = sum(op in ("@p", "!p") for op in word.inst_str().split())
            p, target = word.word_addr + 1 + literals, word.addr_sym.resolve()
            if (p ^ target) & _KEPT_BITS[word.op_index]:
                sys.exit(
                    f"in node {node.coord:03}, word {word.word_addr:#x} cannot reach {target:#x} "
                    f"from slot {word.op_index}: give the transfer a line of its own"
                )
        word = word.next


if __name__ == "__main__":
    main()
