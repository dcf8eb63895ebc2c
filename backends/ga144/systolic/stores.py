"""The chain of nodes that holds a row's program and plays it.

Tokens flow from the driver through the stores to the head, and so into the row. In each of these
nodes A points upstream and B downstream. A token with bit 17 clear is passed on. Any other is a
call: bits 10 to 16 count the nodes that it has yet to pass, and the rest is a routine's address.
So a rule may use any rule that lies in its own store or further down.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import NamedTuple

from dfc.backends.ga144.machine.chip import RAM_WORDS, RETURN_DEPTH, STACK_DEPTH
from dfc.backends.ga144.machine.image import Node
from dfc.backends.ga144.systolic.cells import LOW_LIMB, MULTIPLY
from dfc.backends.ga144.systolic.grammar import Rule, Symbol, TooLongError
from dfc.backends.ga144.systolic.microcode import SPILL_WORDS
from dfc.backends.ga144.systolic.pack import Packed, pack

_CALL, HOP = 1 << 17, 1 << 10
_SHORTEST_LIST = 6  # fewer tokens are cheaper as literals than as a counted list
_LEAST_USEFUL = 10  # words of a store that are worth splitting a rule for

_DISPATCH = f"""
    mine: >r ex
    start: @ -if onward  #{-HOP} + -if mine
    onward: !b jump start
"""
_FETCH_ADDRESS = len(pack(_DISPATCH).words)

FETCH = _CALL | _FETCH_ADDRESS
"""The token that every node answers with the next word that the row pushes out."""

_STORE_CODE = f"{_DISPATCH} #{FETCH} !b @b ! ;"
_STORE = pack(_STORE_CODE)

# `quotients` serves the cells' Montgomery loop, given the lowest limbs of a, m and b. It finds
# -1/m by Newton's iteration, from four bits. Each q makes the lowest limb of the sum zero, and is
# worked out while the first cell multiplies by the digit of b. Calls would make the row wait.
_HEAD = f"""
    {_DISPATCH} @b #0xffff and ! ;
    take: @ >r | @b unext ;
    unless: #0xffff +
    give: !b ;
    times: a! dup dup xor {MULTIPLY} drop drop {LOW_LIMB} ;
    quotients: @ >r >r over #factor a! !  dup dup 2* + #12 xor
        #1 >r newton: over over call times #2 + call times next newton
        #inverse a! ! drop r> dup >r call times r>
    digit: @b >r >r #inverse= a! @b + @b r> !b + dup dup xor {MULTIPLY} {LOW_LIMB} !b
        r> dup #factor= a! dup dup xor {MULTIPLY} drop drop a 2/ 2/ over next digit
        #upstream a! ;
"""

# A spill node is a store that holds limbs of values. Both its routines take an address and a count.
_SPILL_NODE = f"""
    {_STORE_CODE}
    put: @ @ >r a!  in: #{FETCH} !b @b !+ next in  jump done
    get: @ @ >r  out: dup a! @ !b #-1 + next out
    done: #upstream a! ;
"""


class _Address(NamedTuple):
    store: int  # counted from the head, which is 0
    word: int
    depth: int = 1  # of the return stack, while it runs


def _node(words: Sequence[int], upstream: int, downstream: int, role: str) -> Node:
    start = _STORE.labels["start"]
    return Node(tuple(words), start, upstream, downstream, (0,) * STACK_DEPTH, role=role)


class Chain:
    def __init__(self, roots: Sequence[Rule], spill_nodes: int) -> None:
        labels = pack(_HEAD, symbols={"upstream": 0}).labels
        self._addresses: dict[Symbol, _Address] = {k: _Address(0, v) for k, v in labels.items()}
        self._stores: list[list[int]] = [[], *([0] * RAM_WORDS for _ in range(spill_nodes))]
        self.spill_nodes = spill_nodes
        words, labels = pack(_SPILL_NODE, symbols={"upstream": 0})
        assert len(words) + SPILL_WORDS <= RAM_WORDS
        for spill_node, name in product(range(spill_nodes), ("put", "get")):
            self._addresses[f"{name}{spill_node}"] = _Address(1 + spill_node, labels[name])
        for root in roots:
            self._place(root)

    def __len__(self) -> int:
        return len(self._stores)

    def token(self, symbol: Symbol, sender: int | None = None) -> int:
        """As a store sends it, or by default the node above them all."""
        if isinstance(symbol, int):
            return symbol
        store, word, _ = self._addresses[symbol]
        return _CALL | ((sender or len(self)) - store - 1) * HOP | word

    def add_store(self, routine: str) -> Symbol | None:
        """Put a store with this code above all others, if it fits. Gives what calls it."""
        start = len(_STORE.words)
        words = pack(routine, start).words
        if start + len(words) > RAM_WORDS:
            return None
        name = f"store{len(self)}"
        self._addresses[name] = _Address(len(self), start)
        self._new_store(words)
        return name

    def node(self, store: int, upstream: int, downstream: int) -> Node:
        if store > self.spill_nodes:
            return _node(self._stores[store], upstream, downstream, "program")
        words = pack(_SPILL_NODE if store else _HEAD, symbols={"upstream": upstream}).words
        if not store:
            return _node(words, upstream, downstream, "compute")
        data = range(len(words), RAM_WORDS)
        spill_node = _node([*words, *[0] * len(data)], upstream, downstream, "memory")
        return replace(spill_node, data=frozenset(data))

    def _place(self, root: Rule) -> None:
        for symbol in root.body:
            if isinstance(symbol, Rule) and symbol not in self._addresses:
                self._place(symbol)
        while not any(self._try(root, store) for store in range(1, len(self))):
            if not self._split(root):
                self._new_store(())

    def _new_store(self, words: Sequence[int]) -> None:
        if len(self) >= _CALL // HOP:
            raise TooLongError
        self._stores.append([*_STORE.words, *words])

    def _split(self, rule: Rule) -> bool:
        """Fill the last store with as much of the rule's start as it takes."""
        last = len(self) - 1
        room = RAM_WORDS - len(self._stores[last])
        if last and room >= _LEAST_USEFUL:
            for length in range(min(len(rule.body), room), 3, -1):
                if self._try(start := Rule(rule.body[:length]), last):
                    rule.body[:length] = [start]
                    return True
        return False

    def _try(self, rule: Rule, store: int) -> bool:
        words = self._stores[store]
        used = [self._addresses[symbol] for symbol in rule.body if isinstance(symbol, Rule)]
        if any(each.store > store for each in used) or len(words) + len(rule.body) > RAM_WORDS:
            return False
        inner = max((each.depth for each in used if each.store == store), default=1)
        depth = 1 + (rule.turns > 1) + inner
        code = self._code(rule, store)
        if depth > RETURN_DEPTH or len(words) + len(code.words) > RAM_WORDS:
            return False
        self._addresses[rule] = _Address(store, len(words), depth)
        words += code.words
        return True

    def _code(self, rule: Rule, store: int) -> Packed:
        text = " ".join(self._sending(rule.body, store))
        if rule.turns > 1:
            text = f"#{rule.turns - 1} >r turn: {text} next turn"
        return pack(f"{text} ;", len(self._stores[store]))

    def _sending(self, body: Sequence[Symbol], store: int) -> Iterator[str]:
        def is_here(symbol: Symbol) -> bool:
            return isinstance(symbol, Rule) and self._addresses[symbol].store == store

        for here, run in groupby(body, is_here):
            if here:
                yield from (f"call {self._addresses[symbol].word}" for symbol in run)
            elif len(tokens := [self.token(symbol, store) for symbol in run]) < _SHORTEST_LIST:
                yield from (f"#{token} !b" for token in tokens)
            else:
                yield f"#{len(tokens) - 1} >r | @p !b unext"
                yield from (f",{token}" for token in tokens)
