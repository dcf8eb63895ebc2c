"""Seeded random programs whose loops use their indexes in every way, rightly or wrongly.

`python -m tests.indexed_programs SEED` prints one. Its work is in the layer `body`, whose traced
result comes from running the text a turn at a time, with no graph.
"""

import random
import sys

HEAD = """
const T: u8[6] = [3, 1, 4, 1, 5, 9]
const N = [2, 0, 3, 3, 1]
const PAIRS = [(0, 7 as u8), (2, 1), (3, 200)]
const ROWS: u8[2][4] = [[9, 8, 7, 6], [50, 60, 70, 80]]
layer mix(a: u8, n: int) -> u8 = (a <<< n % 8) ^ n as u8
layer both(w: u8[4], n: int) -> (u8[4], int) = (w[1..4] ++ [w[n % 4] + 1], n + 1)
layer stir(w: u8[4], c: u8) -> u8[4] {
    var v = w
    for n in 1..4 { v[n] += v[n - 1] ^ c }
    return v
}
"""


def program(seed):
    draw = _Drawer(random.Random(seed))
    lines = [line for _ in range(draw.rng.randint(1, 2)) for line in draw.loop(2)]
    lines += draw.statement(0)
    body = "\n".join(f"    {line}" for line in lines)
    return f"""{HEAD}
layer body(k: u8[4], x: u8[4]) -> u8[19] {{
    var (a, b, w, count) = (x[0], k[1], {draw.rng.choice(["x", "k", "x ^ k"])}, 0)
    var (c, z, m): (u8, u8[4], u8[2][4]) = (1, 0, {draw.rng.choice(["[x, k]", "0"])})
{body}
    return [a, b ^ c, count as u8] ++ w ++ z ++ m[0] ++ m[1]
}}
cipher f(once k: u8[4], x: u8[4]) -> u8[19] = body(k, x)
"""


class _Drawer:
    def __init__(self, rng):
        self.rng, self.numbers, self.words, self.names = rng, [], [], 0

    def one_of(self, *forms):
        return self.rng.choice(forms)()

    def number(self, depth=2):
        if depth == 0 or self.rng.random() < 0.3:
            return str(self.rng.choice([*self.numbers * 3, self.rng.randrange(7), "count"]))
        a, b, n = self.number(depth - 1), self.number(depth - 1), self.rng.randint(1, 9)
        return self.rng.choice([
            f"({a} + {b})", f"({a} - {b})", f"({n} * {a})", f"({a} * {b})", f"({a} / {n})",
            f"({a} % {n})", f"({a} >> {n % 3})", f"({a} << {n % 3})", f"(1 << {a} % 5)",
            f"({a} {self.rng.choice('&|^')} {b})", f"({a} & 3)", f"(-{a})", f"(~{a})",
            f"({a} {self.rng.choice(['<', '<=', '==', '!=', '>', '>='])} {b})", "(c as int)",
            f"N[{a} % 5]",
        ])  # fmt: skip

    def place(self, length):
        """Now and then out of range."""
        return self.number() + f" % {length}" * (self.rng.random() < 0.97)

    def word(self, depth=2):
        if depth == 0:
            return self.rng.choice(["a", "b", "c", "x[2]", "k[0]", *self.words])
        word = self.word(depth - 1)
        return self.one_of(
            lambda: f"({word} {self.rng.choice('^+-&')} {self.word(depth - 1)})",
            lambda: f"({word} ^ {self.number()} as u8)",
            lambda: f"({word} + {self.place(256)})",
            lambda: f"({word} {self.rng.choice(['<<', '>>', '<<<', '>>>'])} {self.place(11)})",
            lambda: f"{self.rng.choice('wzxk')}[{self.place(4)}]",
            lambda: f"{self.rng.choice('wzx')}[{word} as u2]",
            lambda: f"T[{self.place(6)}]",
            lambda: f"{self.rng.choice(['m', 'ROWS'])}[{self.place(2)}][{self.place(4)}]",
            lambda: f"{self.rng.choice(['m', 'ROWS'])}[{self.place(2)}][{word} as u2]",
            lambda: f"ROWS[{word}[0]][{self.word(0)} as u2]",
            lambda: f"({word}[{self.place(8)}] as u8)",
            lambda: f"({word}[{(at := self.rng.choice(self.numbers or [1]))}..{at} + 2] as u8)",
            lambda: f"({word}[0] ? {self.word(depth - 1)} : {self.word(0)})",
            lambda: f"((({word}[1] ? 255 : {self.word(0)}) + 1) as u8)",
            lambda: f"mix({word}, {self.number()})",
        )

    def statement(self, depth):
        if depth and self.rng.random() < 0.25:
            return self.loop(depth)
        at = self.rng.choice(self.numbers or [0])
        return [self.one_of(
            lambda: f"{self.rng.choice('aab')} = {self.word()}",
            lambda: f"(a, b) = (b, a ^ {self.word()})",
            lambda: self.rng.choice(["c += 3", "c = c * 5 + 1", f"c ^= {self.word(1)}", "c = 2"]),
            lambda: f"{self.rng.choice('wz')}[{self.place(4)}] ^= {self.word()}",
            lambda: f"m[{self.place(2)}][{self.place(4)}] = {self.word()}",
            lambda: f"m[{self.place(2)}] = {self.rng.choice(['w', 'z', 'ROWS[0]'])}",
            lambda: f"w = m[{self.place(2)}] + {self.rng.choice(['z', 'x', 'a'])}",
            lambda: f"z[{at}..{at} + 1] = (x ++ k ++ w)[2 * {at}..2 * {at} + 1]",
            lambda: f"w = stir({self.rng.choice('wz')}, {self.word(1)})",
            lambda: f"(w, count) = both(w, {self.rng.choice(['count', at])})",
            lambda: self.rng.choice(["count += 2", "count -= 1", "(w, z) = (z, w)"]),
            lambda: f"if {self.number(1)} {{ b += {self.word(1)} }}",
        )]  # fmt: skip

    def loop(self, depth):
        self.names += 1
        i, e, outer = f"i{self.names}", f"e{self.names}", self.rng.choice(self.numbers or [1])
        head, numbers, words = self.rng.choice([
            *[(f"{i} in 0..{self.rng.randint(2, 4)}", [i], [])] * 4,
            (f"{i} in reverse(0..4)", [i], []),
            (f"{i} in {outer}..{outer} + 2", [i], []),
            (f"{i} in 0..{outer}", [i], []),
            (f"{i} in N", [i], []),
            (f"({i}, {e}) in PAIRS", [i], [e]),
            (f"{e} in {self.rng.choice('xwzT')}", [], [e]),
        ])  # fmt: skip
        before = self.numbers, self.words
        self.numbers, self.words = self.numbers + numbers, self.words + words
        body = [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth - 1)]
        self.numbers, self.words = before
        return [f"for {head} {{", *(f"    {line}" for line in body), "}"]


if __name__ == "__main__":
    print(program(int(sys.argv[1])))
