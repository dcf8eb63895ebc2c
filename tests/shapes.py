"""Small programs, one for each way in which values can pass between the turns of a loop."""

import os
from random import Random

from dfc import dsl
from dfc.compiler.ir.values import Session
from dfc.compiler.masking.sums import fuse_carries
from dfc.compiler.passes.bitslice import bitslice
from dfc.compiler.passes.legalise import legalise_arithmetic
from dfc.compiler.passes.state_bits import pack_state_bits

LONG = bool(os.environ.get("DFC_LONG"))

SHAPES = {
    "swap": """
        cipher f(once k: u16, x: u16[2]) -> u16[2] {
            var (a, b) = x
            for i in 0..9 { (a, b) = (b, a ^ ((b + k + i) <<< 3)) }
            return [a, b]
        }""",
    "odd last turn": """
        layer mix(s: u8[4]) -> u8[4] = [s[i] ^ gfmul(s[(i + 1) % 4], 3, 0x11b) for i in 0..4]
        cipher f(once k: u8[4], x: u8[4]) -> u8[4] {
            var s = x
            for r in 0..8 {
                s = s <<< 1
                if r < 7 { s = mix(s) }
                s += k
            }
            return s
        }""",
    "schedule first": """
        cipher f(once k: u16[2], x: u16) -> u16 {
            var w: u16[26] = 0
            w[0..2] = k
            for i in 2..26 { w[i] = (w[i - 2] <<< 5) + w[i - 1] ^ i }
            var s = x
            for r in 1..13 { s = ((s ^ w[2 * r]) <<< 7) + w[2 * r + 1] }
            return s
        }""",
    "schedule read backwards": """
        cipher f(once k: u32, x: u32) -> u32 {
            var w: u32[30] = k
            for i in 1..30 { w[i] = (w[i - 1] <<< 5) + 0x9e3779b9 }
            var s = x
            for r in reverse(0..30) { s = (s <<< 3) - w[r] }
            return s
        }""",
    "several passes": """
        cipher f(once k: u16, x: u16) -> u16 {
            var w = [(7 * i) as u16 for i in 0..10]
            var a = k
            for i in 0..30 {
                a = (a + w[i % 10]) <<< a
                w[i % 10] = a
            }
            var s = x
            for i in 0..10 { s = s * 5 ^ w[i] }
            return s
        }""",
    "keys in rotation": """
        layer subkey(k: u16[2], n: int) -> u16 = (k ++ [k[0] ^ k[1] ^ 0x1bd1])[n % 3]
        cipher f(once k: u16[2], x: u16) -> u16 {
            var s = x
            for r in 0..12 { s = ((s ^ subkey(k, r)) <<< 3) + subkey(k, r + 1) }
            return s
        }""",
    "nibbles through tables": """
        const S: u4[16] = [(7 * x * x * x + 3 * x + x / 4) % 16 for x in 0..16]
        cipher f(once k: u16, x: u16[2]) -> u16[2] {
            var (a, b) = x
            for r in 0..6 { (a, b) = (join([S[n] for n in split(a ^ k, 4)]) ^ (b <<< 4), a) }
            return [a, b]
        }""",
    "bytes side by side": """
        cipher f(once k: u8[4], x: u8[4]) -> u8[4] {
            var w: u8[8][4] = 0
            w[0] = k
            for r in 1..8 { w[r] = w[r - 1] ^ [w[r - 1][(i + 1) % 4] + r for i in 0..4] }
            var s = x
            for r in reverse(0..8) { s = [s[(i + 3) % 4] <<< i for i in 0..4] ^ w[r] }
            return s
        }""",
    "irregular condition": """
        cipher f(x: u16) -> u16 {
            var (a, b) = (x, ~x)
            for i in 0..48 {
                if (0xd1a5c93e07b6 >> i) % 2 == 1 { a += b <<< 2 } else { b ^= a >>> 3 }
            }
            return a ^ b
        }""",
    "nested loops and state": """
        layer stir(x: u12[3], n: int) -> u12[3] {
            var s = x
            for i in 6 - n..6 { s = [s[1], s[2] + i, s[0] ^ (s[1] & ~s[2]) <<< 5] }
            return s
        }
        cipher f(once k: u12[3], m: u12[6]) -> u12[6] {
            state s = stir(k, 6)
            var out = m
            for i in 0..6 {
                s[0] ^= m[i]
                out[i] = s[0]
                s = stir(s, 4)
            }
            return out
        }""",
    "bit register": """
        layer clock(s: u1[24]) -> u1[24] = s[1..24] ++ [s[0] ^ s[7] ^ (s[11] & s[20])]
        cipher f(once k: u24, x: u12) -> u12 {
            state s = split(k, 1)
            var z: u1[12] = 0
            for i in 0..36 {
                s = clock(s)
                if i >= 24 { z[i - 24] = s[3] ^ s[17] }
            }
            return x ^ join(z)
        }""",
    "array at a data index": """
        cipher f(once k: u8, x: u7[2]) -> u8 {
            var t: u8[128] = k
            for i in 1..128 { t[i] = t[i - 1] * 5 + 1 }
            return t[x[0]] ^ t[x[1]]
        }""",
    "long inputs": """
        cipher f(once k: u8[70], m: u8[70]) -> u8[70] = (m ^ k) + 1""",
    "a memory reused within a step": """
        layer absorb(s0: u8, m: u8[32]) -> u8 {
            var s = s0
            for i in 0..32 { s = (s <<< 1) + m[i] }
            return s
        }
        cipher f(a: u8, b: u8[32]) -> u8 {
            var m: u8[32] = 0
            var t = a
            for i in 0..32 {
                t = (t <<< 3) + 7
                m[i] = t
            }
            var s = absorb(a, m)
            s = s ^ m[0] ^ m[3] ^ m[7] ^ m[11] ^ m[20]
            return absorb(s, b ^ 0x36)
        }""",
    "table across columns": """
        const S: u3[8] = [0, 3, 6, 1, 5, 4, 2, 7]
        layer sub(x: u20[3]) -> u20[3] {
            let columns = [S[join_le([word[j] for word in x])] for j in 0..20]
            return [join_le([column[i] for column in columns]) for i in 0..3]
        }
        cipher f(x: u20[3]) -> u20[3] {
            var s = x
            for r in 0..5 { s = sub(s) <<< [1, 7, 12] }
            return s
        }""",
    "linear layer": """
        cipher f(x: u8[5]) -> u8[5] {
            var s = x
            for r in 0..6 { s = [s[i] ^ s[(i + 1) % 5] ^ s[(i + 2) % 5] ^ r for i in 0..5] + 1 }
            return s
        }""",
}

# Small likenesses of programs that hand values from loop to loop, which forwarding is for.
HAND_OVERS = {
    "sponge": """
        layer words(b: u8[8]) -> u16[4] = split_le(join_le(b), 16)
        layer bytes(s: u16[4]) -> u8[8] = split_le(join_le(s), 8)
        layer permute(start: u16[4], rounds: int) -> u16[4] {
            var s = start
            for r in 0..rounds { s = [s[(i + 1) % 4] + (s[i] <<< i + 1) ^ r for i in 0..4] }
            return s
        }
        cipher f(once k: u8[8], x: u8[8]) -> u8[8] {
            let hash = bytes(permute(words(x), 7))
            var s = permute(words(k), 3)
            for bit in split(join(hash[0..4]), 1) {
                s[0] ^= bit as u16
                s = permute(s, 2)
            }
            s = words(bytes(s)[0..4] ++ hash[4..8]) ^ words(x"0100000000000000")
            return bytes(permute(s, 7))
        }""",
    "pairs of bits": """
        cipher f(once k: u20, x: u20[2]) -> u16 {
            var s: u16 = 1
            for word in [k] ++ x {
                for pair in split_le(word, 2) { s = (s <<< 3) + (pair as u16) }
            }
            return s
        }""",
}


def graph_of(text):
    return dsl.load_text(text, "test.df", {}).graph()


def session_for(graph, seed=0, blocks=3):
    rng = Random(seed)

    def draw(once):
        return {
            port.name: sum(rng.getrandbits(port.width) << port.bit_of(i) for i in range(port.count))
            for port in graph.signature.inputs
            if port.once == once
        }

    return Session(draw(True), tuple(draw(False) for _ in range(blocks)))


def prepare(graph):
    """As the GA144's mapper is given it."""
    return legalise_arithmetic(bitslice(pack_state_bits(fuse_carries(graph), 16)), 16)
