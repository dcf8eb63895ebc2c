"""Assembles `.ga` source with ga-tools, whose language it is."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from dfc.backends.ga144.board import wire
from dfc.backends.ga144.board.extras import require
from dfc.backends.ga144.board.replay import state_after
from dfc.backends.ga144.machine.chip import is_node
from dfc.backends.ga144.machine.image import Node
from dfc.backends.ga144.machine.isa import WORD_MASK
from dfc.backends.ga144.machine.rules import node_faults
from dfc.compiler.errors import CompileError, Span, printable
from dfc.compiler.target.options import TextFile

_TIMEOUT_SECONDS = 120
_SCRIPT = Path(__file__).with_name("ga_tools_script.py")
_COMPLAINT = re.compile(r"Exception: (.*)\n +Source: (.*) line: (\d+) ~column: (-?\d+)")
_HINTS = {
    "not defined|invalid op": "ga-tools knows the older names of ops: - or push pop, "
    "for inv xor >r r>",
    "base 0: '0": "ga-tools takes no leading zeros: write 8, not 008",
}


@lru_cache(maxsize=32)
def assembled(
    file: TextFile, baud: int = wire.DEFAULT_BAUD, *, may_include: bool
) -> tuple[tuple[int, Node], ...]:
    """Each node with its number. `baud` is what the words `baud` and `unext_baud` go by."""
    chips = _run_ga_tools(file, baud, may_include)
    if len(chips) != 1:
        raise CompileError(
            f"{file.name} has code for {len(chips)} chips, and must have it for one",
            hint="begin each node's code with a line like `node 708`",
        )
    try:
        return tuple(sorted((int(n), _node(int(n), theirs)) for n, theirs in chips[0].items()))
    except ValueError as error:
        raise CompileError(f"{file.name}: {error}") from None


def _run_ga_tools(file: TextFile, baud: int, may_include: bool) -> list[dict[str, Any]]:
    require("ga_tools", f"reading {file.name}")
    try:
        done = subprocess.run(
            # -P keeps the script's folder out of the search for modules.
            [sys.executable, "-P", _SCRIPT],
            input=json.dumps([file.name, _plain(file.text) + "\n", baud, may_include]),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CompileError(f"ga-tools does not come to an end on {file.name}") from None
    last = done.stdout.rstrip().rpartition("\n")[2]
    if done.returncode == 0 and last.startswith("["):
        chips: list[dict[str, Any]] = json.loads(last)
        return chips
    if found := _COMPLAINT.search(done.stdout):
        span = Span(found[2], int(found[3]), max(int(found[4]), 1))
        hint = next((hint for cause, hint in _HINTS.items() if re.search(cause, found[1])), None)
        raise CompileError(printable(found[1][:200]), span=span, hint=hint)
    reason = (done.stderr or done.stdout).rstrip().rpartition("\n")[2]
    raise CompileError(f"ga-tools cannot assemble {file.name}: {printable(reason[:200])}")


def _plain(text: str) -> str:
    """ga-tools ends a comment only at a line feed, and takes a no-break space for a letter."""
    return re.sub(r"[^\S\n]", " ", re.sub(r"\r\n?", "\n", text))


def _node(number: int, theirs: dict[str, Any]) -> Node:
    if not is_node(number):
        raise ValueError(f"there is no node {number:03}")
    booted = state_after(number, (word & WORD_MASK for word in theirs["boot_code"]))
    given = {
        name: theirs[name] & WORD_MASK for name in ("a", "b", "io") if theirs[name] is not None
    }
    ram = tuple(word & WORD_MASK for word in theirs["ram"])
    node = replace(booted, ram=ram, p=theirs["p"], role="driver", **given)
    if fault := next(node_faults(node), None):
        raise ValueError(f"node {number:03}: {fault}")
    return node
