"""Programs and images for the tests of `dfc leak`."""

from dfc.compiled import Compiled
from dfc.request import request_of
from dfc.storage.origin import Origin

ROUND = """\
const S: u5[32] = [gfinv(x as u5, 0x25) ^ 9 for x in 0..32]
layer sub(s: u5[2]) -> u5[2] = [S[x] for x in s]
cipher encrypt(once key: u5[2], block: u5[2]) -> u5[2] {
    let mixed = block ^ key
    let (a, b) = sub(mixed)
    return [a ^ b, b ^ key[0]]
}
"""
KEY = "130e"
AES_KEY = "2b7e151628aed2a6abf7158809cf4f3c"


def loaded(image):
    """A GA144 image as `dfc.load` would give it."""
    return Compiled(request_of("ga144", {}), image, Origin())
