"""Runs a lowered GA144 program on many inputs side by side, and watches each word it computes.

That needs no search and no simulator, so it can try every way to roll a program. It cannot branch.
"""

from collections import Counter, defaultdict

import numpy as np

from dfc.backends.ga144.machine.isa import WORD_MASK, Op, decode
from dfc.backends.ga144.mapper.atoms import Pseudo, Role

LANES = 512  # for each of two secrets
_THRESHOLD = 6.5
_PLAIN_LAYERS = ("masking", "unmasking")

_UNARY = {
    "inv": lambda t: t ^ WORD_MASK,
    "2*": lambda t: t << 1 & WORD_MASK,
    "2/": lambda t: t >> 1 | t & 1 << 17,
}
_BINARY = {"xor": np.bitwise_xor, "and": np.bitwise_and, "+": lambda s, t: s + t & WORD_MASK}


def leaking_atoms(program, masking, seed=0):
    """Those that compute a word whose mean weight differs between two sets of secrets."""
    machine = _Machine(_inputs(program.signature, masking, np.random.default_rng(seed)))
    blocks, runs, leaking = defaultdict(list), Counter(), {}
    for atom in program.atoms:
        blocks[atom.block].append(atom)
    for block in program.session + program.block:
        watched = machine.run(blocks[block], runs[block])
        runs[block] += 1
        watched = [(atom, word) for atom, word in watched if atom.layer not in _PLAIN_LAYERS]
        if watched:
            atoms, words = zip(*watched, strict=True)
            weights = np.bitwise_count(np.stack(words)).reshape(-1, 2, LANES).astype(np.float32)
            means, spread = weights.mean(axis=2), weights.var(axis=2).sum(axis=1) / LANES
            differ = abs(means[:, 0] - means[:, 1]) > _THRESHOLD * np.sqrt(spread)
            leaking.update(dict.fromkeys(atoms[n] for n in np.flatnonzero(differ)))
    return list(leaking)


def _inputs(signature, masking, rng):
    """By name, a row for each bit. The first lanes hold secrets of zero, the others one value."""
    bits = {}
    for port in signature.inputs:
        size = port.count * port.stride
        if port.name in masking.random or port.once:
            bits[port.name] = rng.integers(0, 2, (size, 2 * LANES), np.uint8)
        secret = np.outer(rng.integers(0, 2, size), np.arange(2 * LANES) >= LANES)
        bits.setdefault(port.name, secret)
        for first, second in masking.shares.values():
            if port.name == second:
                bits[second] = bits[first] ^ secret
    return bits


def _spread(number):
    return np.full(2 * LANES, number, np.int32)


def _signed(word):
    return word - (word >> 17 << 18)


class _Machine:
    def __init__(self, inputs):
        self._inputs = inputs
        self._variables = defaultdict(lambda: _spread(0))
        self._tables = {}
        self._pointers = {}

    def run(self, atoms, run):
        values, written, watched = {}, {}, []
        for atom in atoms:
            stack = [values[value] for value in atom.inputs]
            if atom.role is Role.READ:
                stack = [self._variables[atom.subject]]
            elif atom.role is Role.WRITE:
                written[atom.subject] = stack.pop()
            elif atom.role is Role.INPUT:
                name, low = atom.subject.places[run]
                rows = self._inputs[name][low : low + atom.subject.width].astype(np.int32)
                stack = [sum(row << place for place, row in enumerate(rows))]
            elif atom.role is Role.COMPUTE:
                watched += ((atom, word) for word in self._execute(atom.subject, stack))
            values.update(zip(atom.outputs[::-1], stack[::-1], strict=False))
        self._variables.update(written)
        return watched

    def _execute(self, snippet, stack):
        """Yields each word that logic or arithmetic makes."""
        table, lanes = snippet.table, np.arange(2 * LANES)
        if table and table not in self._tables:
            self._tables[table] = np.stack([*map(_spread, (*table.words, *[0] * 64)[:64])])
        memory, returns, a = self._tables.get(table), [], None
        bank = self._bank(memory, table, lanes)
        next(bank)
        for op, argument in _unrolled(snippet.code):
            name = Op(op).mnemonic if op < Pseudo.ALIGN else Pseudo(op).name
            if name in _UNARY or name in _BINARY:
                operands = [stack.pop() for _ in range(1 + (name in _BINARY))]
                stack.append({**_UNARY, **_BINARY}[name](*operands))
                yield stack[-1]
                continue
            match name:
                case "@p":
                    stack.append(_spread(argument))
                case "dup" | "over":
                    stack.append(stack[-1 - (name == "over")])
                case "drop":
                    stack.pop()
                case ">r":
                    returns.append(stack.pop())
                case "r>":
                    stack.append(returns.pop())
                case "a!":
                    a = stack.pop()
                case "+*":
                    total = _signed(stack.pop()) + _signed(stack[-1]) * (a & 1)
                    a = a >> 1 | (total & 1) << 17
                    stack.append(total >> 1 & WORD_MASK)
                    yield from (stack[-1], a)
                case "a":
                    stack.append(a)
                case "@" | "READ_TABLE":
                    stack.append(memory[a if name == "@" else argument, lanes])
                case "!" | "WRITE_TABLE":
                    memory[a if name == "!" else argument, lanes] = stack.pop()
                case "WRITE_BANK":
                    bank.send(stack.pop())
                case "READ_BANK":
                    stack.append(self._answer)
                case _:
                    assert name in (".", "ADD_BASE"), f"masked code has `{name}`"

    def _bank(self, memory, table, lanes):
        """Executes the instruction words that it is sent."""
        while True:
            word = yield
            for op in decode(int(word[0])).ops:
                name, a = Op(op).mnemonic, self._pointers.get(table, 0)
                if name == "@p":
                    t = yield
                elif name == "a!":
                    self._pointers[table] = t
                elif name == "b!":
                    b = t
                elif name == "@b":
                    t = memory[b % 64, lanes]
                elif name == "!p":
                    self._answer = t
                elif name in ("@", "@+"):
                    t = memory[a % 64, lanes]
                elif name in ("!", "!+"):
                    memory[a % 64, lanes] = t
                if name in ("@+", "!+"):
                    self._pointers[table] = a + 1


def _unrolled(code):
    out, start = [], 0
    for op, argument in code:
        if op == Pseudo.ALIGN:
            start = len(out)
        elif op in (Op.UNEXT, Op.NEXT):
            out += [*out[start:] * argument, (Op.FROM_RETURN, 0), (Op.DROP, 0)]
        else:
            out.append((op, argument))
    return out
