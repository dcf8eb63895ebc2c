"""Known answers of ISAP v2.0, from LWC_AEAD_KAT_128_128.txt in the designers' submission to NIST.

In that file the key, the nonce, the associated data and the message all count up from the byte 00.
So each ciphertext is the start of the longest.
"""

VARIANTS = ("k128a", "k128")
CIPHERTEXTS = (
    "01bc9ccb186e4a3732e86b9fac4abf3e6c4a8274a185ff3443158cc56f13b59a",
    "59d5a45bcbcb332311869b73f633d29606056b791f8a684e4d876cc1b7ad73a3",
)
# By the bytes of associated data and of message.
TAGS = {
    (0, 0): ("1aa1f2f89901a41b0664c695d4d7abb9", "104e625d372e27eee4d4e3ce1ca39d1b"),
    (1, 0): ("33bf957b81b9cca10d45f824d2019420", "8ea6c9449ef9b5c24cfffe4d781e616b"),
    (18, 0): ("cbb62b2387f24003c9194cdf7e8fa41b", "256f874eee93cd7b7d6462b8229c4130"),
    (0, 1): ("46d98980e2f815a5a5a43b48eabdf748", "9f434c5d63e9deb47c2c67a5113a4f3e"),
    (32, 5): ("9594c2c6c1542c0b97ddd00ccc40881b", "3b42db57d6f9f91c128d8980ad862547"),
    (16, 16): ("61011220e6379839275ef7232789a64d", "c4f7ca814c0a3bdc5400098e27eb4849"),
    (17, 17): ("43866b0f23b8e952a7bd78b4b1fa217b", "0162934612c806685d9e9372a6a36f15"),
    (0, 18): ("7c710f567358487abe78ef90e0cc833f", "7056a250a23edb921d56862ce72c22eb"),
    (18, 18): ("063e6aaf227efa80fdd2eda9079bbdb8", "4a1919a258f4b9ef3f7d874b2147ebaa"),
    (19, 19): ("f92cb4e24dc033f540d4c08118495077", "59c8bafe27cf2f289f2693927bbc8eea"),
    (32, 32): ("0b6851d49c3e6049b766c013443433ec", "7cabffc9c255fb9531f303e966332ffd"),
}


def defines(variant, lengths):
    return {"A": int(variant == "k128a"), "AD_BYTES": lengths[0], "MESSAGE_BYTES": lengths[1]}


def records(variant, lengths):
    """The text of a vector file: the published record, and then the same with a forged tag."""
    which, (ad, message) = VARIANTS.index(variant), lengths
    key, tag = bytes(range(16)).hex(), TAGS[lengths][which]
    record = (
        f"Key = {key}\nNonce = {key}\nAD = {bytes(range(ad)).hex()}\n"
        f"PT = {bytes(range(message)).hex()}\nCT = {CIPHERTEXTS[which][: 2 * message]}"
    )
    return f"{record}{tag}\n\n{record}{int(tag, 16) ^ 1:032x}\nFAIL\n"
