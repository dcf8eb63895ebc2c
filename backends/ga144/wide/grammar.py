"""Folds the long stream of words that a row needs into loops and shared rules.

Runs of equal phrases become loops. What is left is shortened by Larsson and Moffat's Re-Pair
(1999): the commonest pair of neighbours becomes a rule, again and again. So all uses of an
operator come to share its code.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise

from dfc.backends.ga144.wide.microcode import Phrase, Token

MOST_TOKENS = 12_000  # after loops are found; far more than the chip could hold
_PERIODS_TRIED = 64
_SHORTEST_RUN = 6
_MOST_TURNS = 1 << 18
_RULE_OVERHEAD = 4  # in tokens


@dataclass(eq=False, slots=True)
class Rule:
    body: list["Token | Rule"]
    turns: int = 1


Symbol = Token | Rule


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
            self._numbers[phrase] = len(self._spelled)
            symbols: list[Symbol] = []
            for token, run in groupby(phrase):
                count = len(list(run))
                is_long = count >= _SHORTEST_RUN
                symbols += [self._loop([token], count)] if is_long else [token] * count
            self._spelled.append(self._loop(symbols, 1))
            self._count(len(symbols))
        return self._numbers[phrase]

    def _count(self, tokens: int) -> None:
        self._tokens += tokens
        if self._tokens > MOST_TOKENS:
            raise TooLongError

    def _loop(self, body: list[Symbol], turns: int) -> Rule:
        return self.rules.setdefault((tuple(body), turns), Rule(body, turns))

    def body(self, phrases: list[int]) -> list[Symbol]:
        places = defaultdict(list)
        for at, phrase in enumerate(phrases):
            places[phrase].append(at)
        symbols: list[Symbol] = []
        at = 0
        while at < len(phrases):
            period, turns = _longest_run(phrases, at, places[phrases[at]])
            if turns > 1:
                symbols.append(self._loop(self.body(phrases[at : at + period]), turns))
            else:
                symbols.append(self._spelled[phrases[at]])
                self._count(1)
            at += period * turns
        return symbols


def _longest_run(phrases: list[int], start: int, places: Sequence[int]) -> tuple[int, int]:
    """The period and count of the repetition from `start` that saves most."""
    best, saved = (1, 1), 0
    following = bisect_right(places, start)
    for place in places[following : following + _PERIODS_TRIED]:
        period, turns = place - start, 1
        if phrases[place - 1] != phrases[min(place + period, len(phrases)) - 1]:
            continue
        if saved and period % best[0] == 0 and period <= saved:
            continue  # the same run, in longer strides
        body = phrases[start:place]
        while turns < _MOST_TURNS and phrases[(at := start + turns * period) : at + period] == body:
            turns += 1
        if (turns - 1) * period > saved:
            best, saved = (period, turns), (turns - 1) * period
    return best


def _pair_up(rules: Sequence[Rule]) -> list[Rule]:
    """Shorten the bodies in place, and give the new rules."""
    pairs: list[Rule] = []
    while True:
        counts = Counter(pair for rule in rules for pair in pairwise(rule.body))
        if not counts or counts[pair := max(counts, key=counts.__getitem__)] < 2:
            return pairs
        pairs.append(Rule(list(pair)))
        for rule in rules:
            body: list[Symbol] = []
            for symbol in rule.body:
                if symbol == pair[1] and body and body[-1] == pair[0]:
                    body[-1] = pairs[-1]
                else:
                    body.append(symbol)
            rule.body = body
