"""Programs to mask: some small enough to try every secret and mask, and some short ciphers."""

from tests.shapes import graph_of

TABLES = """
    const SMALL: u2[8] = [1, 3, 0, 0, 2, 1, 0, 3]
    const LARGE: u2[256] = [(i * i * i / 7 + i / 5) % 4 for i in 0..256]
    const AFFINE: u3[8] = [(i ^ (i / 2) ^ 5) for i in 0..8]
"""

TINY = {
    "linear": "(x: u3, y: u3) -> u3 = ~(x <<< 1) ^ (y >> 1) ^ (x & 5) ^ (y | 2)",
    "and": "(x: u3, y: u3) -> u3 = x & y",
    "or": "(x: u3, y: u3) -> u3 = x | y",
    "and of related words": "(x: u3) -> u3 = (x & (x <<< 1)) ^ (x & x)",
    "ands in a row": "(x: u2, y: u2) -> u2 = (((x & y) <<< 1) | x) & (x ^ y)",
    "sum": "(x: u3, y: u3) -> u3 = x + y",
    "difference": "(x: u3, y: u3) -> u3 = x - y",
    "sum of related words": "(x: u4) -> u4 = x + (x <<< 1)",
    "sum with a constant": "(x: u4) -> u4 = 11 - x",
    "sum of three": "(x: u2, y: u2, z: u2) -> u2 = x + y - z",
    "sums in a row": "(x: u3) -> u3 = ((x + 3) <<< 1) + x",
    "product by a constant": "(x: u3) -> u3 = x * 7",
    "field product": "(x: u3, y: u3) -> u3 = gfmul(x, y, 0xb)",
    "less": "(x: u3, y: u3) -> u1 = x < y",
    "equal": "(x: u3, y: u3) -> u1 = x == y",
    "choice": "(c: u1, x: u2, y: u2) -> u2 = c ? x : y",
    "rotation by data": "(x: u3, n: u1) -> u3 = x <<< n",
    "shift by data": "(x: u2, n: u2) -> u2 = x >> n",
    "table": "(x: u3) -> u2 = SMALL[x]",
    "table twice": "(x: u3) -> u2 = SMALL[x] ^ SMALL[(SMALL[x] as u3) ^ x]",
    "table in lanes": "(x: u3) -> u2 = LARGE[(x as u8) ^ ((x as u8) << 5)]",
    "affine table": "(x: u3) -> u3 = AFFINE[x]",
    "secret array": "(x: u2, k: u2) -> u2 = [(k >> i % 3) ^ i / 4 for i in 0..16][(x as u4) <<< 3]",
    "joined and cut": "(x: u1[3]) -> u1[3] = split(join(x) + 3, 1)",
    "part of a word": "(x: u3) -> u1[2] = split(x + 3, 1)[0..2]",
    "key": "(once k: u2, x: u2) -> u2 = (k & (k <<< 1)) + x",
    "state": "(once k: u2, x: u1) -> u2 { state s = k & (k >> 1)\n s ^= x as u2\n return s }",
}

CIPHERS = {
    "arx": """
        cipher f(once key: u8[4], block: u8[8]) -> u8[8] {
            var k = join_le(key)
            var (x, y) = (join(block[0..4]), join(block[4..8]))
            for round in 0..3 {
                x = ((x >>> 8) + y) ^ k
                y = (y <<< 3) ^ x
                k = (k <<< 5) + round
            }
            return split(x, 8) ++ split(y, 8)
        }""",
    "bitsliced": """
        const SBOX: u4[16] = [6, 5, 12, 10, 1, 14, 7, 9, 11, 0, 3, 13, 8, 15, 4, 2]
        cipher f(once key: u8[4], block: u8[4]) -> u8[4] {
            var s = block
            for round in 0..3 {
                s ^= key
                let columns = [SBOX[join_le([row[j] for row in s])] for j in 0..8]
                s = [join_le([column[i] for column in columns]) <<< i for i in 0..4]
            }
            return s ^ key
        }""",
    "nibble table": """
        const SBOX: u4[16] = [12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2]
        cipher f(once key: u16, block: u16) -> u16 {
            var s = block
            for round in 0..3 {
                s = join([SBOX[x] for x in split(s ^ (key <<< round), 4)])
                s = join_le([s[4 * i + j] for j in 0..4 for i in 0..4])
            }
            return s ^ key
        }""",
    "byte table": """
        cipher f(once key: u8[2], block: u8[2]) -> u8[2] {
            var s = block
            for round in 0..3 {
                let t = [gfinv(x, 0x11b) for x in s ^ key]
                s = [t[0] ^ gfmul(t[1], 2, 0x11b), t[0] ^ t[1] ^ round]
            }
            return s ^ key
        }""",
}


def tiny(name):
    return graph_of(f"{TABLES}\ncipher f{TINY[name]}")
