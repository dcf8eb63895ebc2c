"""Folds the long stream of words that a row needs into loops and shared rules.

Runs of equal phrases become loops. What is left is shortened by Larsson and Moffat's Re-Pair
(1999): the commonest pair of neighbours becomes a rule, again and again. So all uses of an
operator come to share its code.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise

from dfc.backends.ga144.systolic.microcode import Phrase, Routine, Token
from dfc.compiler.ir.loop_tree import LoopTree, find_loops

# After loops are found; far more than the chip could hold. Phrases have most tokens in common, so
# each use of one weighs as much as several of those.
MOST_TOKENS = 80_000
_PHRASE_TOKENS = 8
_SHORTEST_RUN = 6
_MOST_TURNS = 1 << 18
_RULE_OVERHEAD = 4  # in tokens


@dataclass(eq=False, slots=True)
class Rule:
    body: list["Token | Rule"]
    turns: int = 1


Symbol = Token | Rule
_Pair = tuple[Symbol, Symbol]


class TooLongError(Exception):
    """The stream does not fold into anything that a chip could hold."""


def fold(streams: Iterable[Sequence[Phrase]]) -> list[Rule]:
    """A rule that expands to each stream."""
    loops = _Loops()
    roots = [Rule(loops.body([loops.number(phrase) for phrase in stream])) for stream in streams]
    rules = [*roots, *loops.rules.values()]
    pairs = _pair_up(rules)
    uses = Counter(symbol for rule in (*rules, *pairs) for symbol in rule.body)

    @cache
    def shortest(symbol: Symbol) -> list[Symbol]:
        """The symbol, or the body of a rule that saves less than it costs."""
        if not isinstance(symbol, Rule):
            return [symbol]
        symbol.body = [each for part in symbol.body for each in shortest(part)]
        saved = (uses[symbol] - 1) * (len(symbol.body) - 1)
        return symbol.body if symbol.turns == 1 and saved <= _RULE_OVERHEAD else [symbol]

    for root in roots:
        shortest(root)
    return roots


class _Loops:
    def __init__(self) -> None:
        self.rules: dict[tuple[tuple[Symbol, ...], int], Rule] = {}
        self._numbers: dict[Phrase, int] = {}
        self._spelled: list[Rule] = []
        self._tokens = 0

    def number(self, phrase: Phrase) -> int:
        if phrase not in self._numbers:
            symbols: list[Symbol] = []
            for token, run in groupby(phrase):
                count = len(list(run))
                symbol = self._routine(token) if isinstance(token, Routine) else token
                is_long = count >= _SHORTEST_RUN
                symbols += [self._loop([symbol], count)] if is_long else [symbol] * count
            self._numbers[phrase] = len(self._spelled)
            self._spelled.append(self._loop(symbols, 1))
            self._count(len(symbols))
        return self._numbers[phrase]

    def _routine(self, routine: Routine) -> Rule:
        return self._counted(self.body(map(self.number, routine.phrases)), routine.turns)

    def _counted(self, body: list[Symbol], turns: int) -> Rule:
        if turns <= _MOST_TURNS:
            return self._loop(body, turns)
        most, rest = divmod(turns, _MOST_TURNS)
        counts = [_MOST_TURNS] * most + [rest] * bool(rest)
        return self._loop([self._loop(body, count) for count in counts], 1)

    def _count(self, tokens: int) -> None:
        self._tokens += tokens
        if self._tokens > MOST_TOKENS:
            raise TooLongError

    def _loop(self, body: list[Symbol], turns: int) -> Rule:
        return self.rules.setdefault((tuple(body), turns), Rule(body, turns))

    def body(self, phrases: Iterable[int]) -> list[Symbol]:
        return self._symbols(find_loops(phrases))

    def _symbols(self, items: LoopTree[int]) -> list[Symbol]:
        self._count(_PHRASE_TOKENS * sum(isinstance(item, int) for item in items))
        return [
            self._spelled[item]
            if isinstance(item, int)
            else self._counted(self._symbols(item.body), item.times)
            for item in items
        ]


def _pair_up(rules: Sequence[Rule]) -> list[Rule]:
    """Shorten the bodies in place, and give the new rules."""
    pairs: list[Rule] = []
    counts = Counter(pair for rule in rules for pair in pairwise(rule.body))
    order = {rule: index for index, rule in enumerate(rules)}
    holders: dict[_Pair, set[Rule]] = defaultdict(set)
    for rule in rules:
        for pair in pairwise(rule.body):
            holders[pair].add(rule)
    repeated = [pair for pair, count in counts.items() if count > 1]
    while repeated:
        first, second = best = max(repeated, key=counts.__getitem__)
        pairs.append(new := Rule([first, second]))
        fresh: dict[_Pair, None] = {}
        for rule in sorted(holders.pop(best), key=order.__getitem__):
            for lost, gained in _replace_pair(rule, new):
                counts[lost] -= 1
                counts[gained] += 1
                holders[gained].add(rule)
                fresh[gained] = None
        counts[best] = 0
        repeated = [pair for pair in (*repeated, *fresh) if counts[pair] > 1]
    return pairs


def _replace_pair(rule: Rule, new: Rule) -> Iterator[tuple[_Pair, _Pair]]:
    """Put `new` wherever its body stands. Yields each pair beside it, as it was and as it is."""
    (first, second), body, at = new.body, rule.body, 0
    with suppress(ValueError):
        while (at := body.index(first, at) + 1) < len(body):
            if body[at] == second:
                body[at - 1 : at + 1] = [new]
                if at > 1:
                    yield (body[at - 2], first), (body[at - 2], new)
                if at < len(body):
                    yield (second, body[at]), (new, body[at])
