"""What the names in published vector files mean. All are in upper case."""

import re

# Names that mean the same. Free inputs are filled in the order of this table.
ROLES = {
    "key": "KEY KEYS K",
    "second key": "KEY2 SECONDKEY",
    "iv": "IV NONCE NPUB N TWEAK TWEAKVALUE I DATAUNITSEQNUMBER SEQUENCENUMBER",
    "counter": "COUNTER CTR",
    "ad": "AD AAD ADATA ASSOCIATEDDATA",
    "plaintext": "BLOCK PLAINTEXT PT PLAIN PAYLOAD IN INPUT MSG MESSAGE",
    "ciphertext": "CIPHERTEXT CT CIPHER",
    "output": "KEYSTREAM MD DIGEST HASH OUT OUTPUT RESULT",
    "tag": "TAG MAC",
}
ANSWERS = ("ciphertext", "output", "tag")  # roles
MESSAGES = ("MSG", "MESSAGE")
DIGESTS = ("MD", "DIGEST", "HASH", "TAG", "MAC")  # one for a message of any length
RSA_FIELDS = ("N", "E", "D", "P", "Q", "DP", "DQ", "QINV", "M", "C")
SECTOR_NUMBERS = ("DATAUNITSEQNUMBER", "SEQUENCENUMBER")  # in decimal

BITS, BYTES = 1, 8
# For each length: the role of the field that it measures, and its unit in NIST's files.
LENGTHS = {
    name: (role, unit)
    for role, unit, names in (
        ("key", BITS, "KEYLEN KEYSIZE"),
        ("key", BYTES, "KLEN"),
        ("iv", BITS, "IVLEN NONCELEN TWEAKLEN"),
        ("iv", BYTES, "NLEN"),
        ("ad", BITS, "AADLEN ADLEN"),
        ("ad", BYTES, "ALEN"),
        ("plaintext", BITS, "LEN MSGLEN INPUTLEN PTLEN PAYLOADLEN DATAUNITLEN"),
        ("plaintext", BYTES, "MLEN PLEN"),
        ("ciphertext", BITS, "CTLEN"),
        ("ciphertext", BYTES, "CLEN"),
        ("output", BITS, "OUTLEN OUTPUTLEN"),
        ("tag", BITS, "TAGLEN MACLEN"),
        ("tag", BYTES, "TLEN"),
    )
    for name in names.split()
}

# Further answers, beside a record's own.
UNCHECKED = re.compile(r"ITERATED .*")
FURTHER_ANSWER = re.compile(rf"{UNCHECKED.pattern}|DECRYPTED|ENCRYPTED")
# Fields that describe a record, or repeat it, and are neither input nor result.
REMARK = re.compile(rf"\w*LEN|KEYSIZE|ROUNDS|{FURTHER_ANSWER.pattern}|COMMENT|REASON")

_ROLE_OF = {name: role for role, names in ROLES.items() for name in names.split()}


def role_of(name: str) -> str | None:
    return _ROLE_OF.get(re.sub("[ _-]", "", name.upper()))
