"""Random programs on wide words, whose modular operations meet their preconditions on any input."""

import random

# x^n plus these are irreducible. The last is dense, being the reverse of x^97 + x^6 + 1.
FIELDS = {65: 1 << 18 | 1, 128: 0x87, 163: 0xC9, 283: 0x10A1, 97: 1 << 91 | 1}


def wide_program(seed, repeats=1):
    """In the program, `m` is odd with its top bit set, and `low` brings any word below it.
    Its loop runs so many times over."""
    rng = random.Random(seed)
    width = rng.choice([*FIELDS, 96, 224, 257])
    poly = 1 << width | FIELDS.get(width, rng.getrandbits(width))
    turns = rng.choice([1, 3, 9])

    def word():
        return rng.choice(["a", "b", "c", "k", "a", "b", f"({rng.getrandbits(width)} as u{width})"])

    def expression():
        x, y, z, far = word(), word(), word(), rng.randrange(width - 7 * turns)
        return rng.choice([
            f"{x} {rng.choice('+-*^&|')} {y}",
            f"{x} {rng.choice(['<', '==', '>='])} {y} ? {z} : ~{x}",
            f"a[{far} + {rng.randrange(8)} * i] ? {x} : {y}",
            f"{x} ^ (k[{far} + 7 * i..{far} + 7 * i + 7] as u{width})",
            f"{x} {rng.choice(['<<', '>>', '<<<', '>>>'])} {rng.choice(['5', '70', 'b[0..6]'])}",
            f"{rng.choice(['addmod', 'submod'])}(low({x}), low({y}), m)",
            f"montmul({x}, low({y}), m)",
            f"montmul(low({x}), {y}, m)",
            f"gfmul({x}, {y}, {poly})",
            f"gfinv({x}, {poly})" if width in FIELDS and width < 200 and turns < 9 else f"~{x}",
            f"[{', '.join(word() for _ in range(8))}][c[{far}..{far + rng.choice([1, 3])}]]",
            f"[{', '.join(f'{rng.getrandbits(width)} as u{width}' for _ in range(4))}][a[0..2]]",
        ])  # fmt: skip

    body = "\n".join(f"{rng.choice('abc')} ^= {expression()}" for _ in range(rng.randint(2, 5)))
    return f"""
        layer low(x: u{width}) -> u{width} = x >> 1

        cipher f(once k: u{width}, x: u{width}[2]) -> u{width}[3] {{
            {rng.choice(["state", "var"])} (c, old) = (k * k, k)
            let m = k | {1 << width - 1 | 1}
            var (a, b) = (montmul(x[0], low(k), m), x[1] ^ old)
            old = c
            for _ in 0..{repeats} {{
                for i in 0..{turns} {{
                    {body}
                }}
            }}
            return [a, b ^ c, {rng.choice(["old", "c", "k", "m", "7", "x[0]"])}]
        }}
    """


UNEVEN_TURNS = (
    "y = x[i] ? y * y : y + ((7 * i) as u272)",
    "y = y[260 - i] ? y + (x >> i) : y - (1 << i)",
    "y = y + (bit(x, i) << i) + bit(x, 260 - i) <<< i",
)


def loop_program(turn, turns):
    return f"""
        layer bit(word: u272, place: int) -> u272 = word[place] as u272
        cipher f(x: u272) -> u272 {{
            var y = x
            for i in 0..{turns} {{ {turn} }}
            return y
        }}
    """
