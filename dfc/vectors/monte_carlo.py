"""Monte Carlo tests, whose every answer ends a chain of operations that feed one another.

The chains are those of NIST's AESVS, SHAVS and ACVP, and of the AES contest. Each record states
where its chain starts, or follows from the answer before it, so all of a file's chains can run side
by side.
"""

import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dfc.compiler.ir.graph import Port
from dfc.compiler.ir.values import Session, size_of
from dfc.vectors.matching import Binding, Subject, bind, session_of, split_result
from dfc.vectors.names import role_of
from dfc.vectors.records import MonteCarlo, NotForThisProgramError, Record
from dfc.vectors.values import Bits, hex_bytes

STEPS = 1000
OLDER_STEPS = 10_000  # in the tests of Triple DES and of the AES contest

Steps = Generator[Session, int, None]
"""Yields the blocks of each step, and is sent the result of the last of them."""


@dataclass(frozen=True, slots=True)
class Chain:
    origin: str
    start: Callable[[], Steps]
    steps: int
    blocks: int  # in a step
    is_session: bool  # whether all steps are one session; if not, each is its own
    expected: int


def chain_of(record: Record, subject: Subject) -> Chain:
    assert record.monte_carlo
    if "SHAKE" in record.title:
        raise NotForThisProgramError("a Monte Carlo test in which the output's length varies")
    if record.monte_carlo.seed:
        return _hash_chain(record, record.monte_carlo, subject)
    return _cipher_chain(record, subject)


def _hash_chain(record: Record, test: MonteCarlo, subject: Subject) -> Chain:
    assert test.seed
    if "MD" not in record.fields:
        raise NotForThisProgramError("no MD")
    seed, digest = hex_bytes("the seed", test.seed), hex_bytes("MD", record.fields["MD"])
    if len(seed) != len(digest) and test.message_size is None:
        raise NotForThisProgramError("a Monte Carlo test whose seed is not as long as a digest")
    if len(subject.signature.inputs) != 1 or subject.signature.inputs[0].once:
        raise NotForThisProgramError("a Monte Carlo test of a hash, which has one input")
    (port,) = subject.signature.inputs
    # SHA-3 hashes the last digest, and SHA-1 and SHA-2 the last three.
    recent = 1 if re.search("SHA-?3(?!84)", record.title) else 3
    size = recent * len(seed) if test.message_size is None else test.message_size
    function = subject.hash
    tail = function.pad(bytes(size), 8 * size)[size:] if function else b""
    first = Binding({port.name: ("MSG", Bits.of(bytes(size) + tail))}, ["MD"], digest)
    (expected,) = split_result(first, subject.signature, 1)
    blocks = (size + len(tail)) // size_of(port) if function else 1
    session_of(first, subject, blocks)
    if port.width != port.stride:
        raise NotForThisProgramError(f"MSG does not fit words of {port.width} bits")

    def steps() -> Steps:
        digests, each = deque([seed] * recent, maxlen=recent), size_of(port)
        while True:
            data = b"".join(digests)[:size].ljust(size, b"\0") + tail
            parts = (data[i * each : (i + 1) * each] for i in range(blocks))
            result = yield Session({}, tuple({port.name: int.from_bytes(p)} for p in parts))
            digests.append(result.to_bytes(len(digest)))

    return Chain(record.place, steps, STEPS, blocks, False, expected)


def _cipher_chain(record: Record, subject: Subject) -> Chain:
    signature, mode = subject.signature, record.mode
    has_iv = any(role_of(name) == "iv" and field.text for name, field in record.fields.items())
    is_triple_des = "TDES" in record.title or "KEY1" in record.fields
    is_older = is_triple_des or "KEYSIZE" in record.settings
    if is_older and has_iv and (mode != "CBC" or re.search("CBC-?I", record.title)):
        raise NotForThisProgramError("a long Monte Carlo test that names neither ECB nor CBC")
    if mode == "ECB" or not has_iv:
        mode = "ECB"
    decrypts = _decrypts(record)
    # ECB's chain can be walked from either end, and OFB decrypts as it encrypts.
    if mode not in ("ECB", "OFB") and decrypts != subject.decrypts:
        raise NotForThisProgramError(f"a Monte Carlo test of {'de' if decrypts else 'en'}cryption")
    binding, _ = bind(record, replace(subject, decrypts=decrypts) if mode == "OFB" else subject)
    first = session_of(binding, subject, 1)
    (expected,) = split_result(binding, signature, 1)

    ports = {
        role_of(binding.inputs[port.name][0]): port
        for port in signature.inputs
        if port.name in binding.inputs and size_of(port)
    }
    text, iv = ports.get("plaintext") or ports.get("ciphertext"), ports.get("iv")
    if not text or text.once or size_of(text) != size_of(signature.result):
        raise NotForThisProgramError("a Monte Carlo test, which makes each result the next block")
    segment = 1 if text.width == 1 and mode == "CFB1" else 8 * size_of(text)
    if iv and 8 * size_of(iv) % segment:
        raise NotForThisProgramError("a Monte Carlo test whose IV is not a number of blocks")
    # Where the program does not carry the IV from block to block, the chain does.
    is_session = bool(subject.has_state and iv.once) if iv else subject.has_state is not None
    follow = None if is_session or not iv else _next_iv(mode, decrypts, segment, iv)
    is_delayed = bool(iv) and not (is_older and decrypts)
    start = partial(_cipher_steps, first, text, iv, segment * is_delayed, follow)
    return Chain(record.place, start, OLDER_STEPS if is_older else STEPS, 1, is_session, expected)


def _decrypts(record: Record) -> bool:
    """Where no header says, the answer is the last field."""
    if record.decrypts is not None:
        return record.decrypts
    return role_of(next(reversed(record.fields), "")) == "plaintext"


NextIv = Callable[[int, int, int], int]
"""From the IV, the block and the result of one step to the IV of the next."""


def _next_iv(mode: str | None, decrypts: bool, segment: int, port: Port) -> NextIv:
    if mode is None:
        raise NotForThisProgramError("a Monte Carlo test whose file does not name the mode")
    if mode == "OFB":
        return lambda _, block, result: block ^ result
    limit = 1 << 8 * size_of(port)
    return lambda iv, block, result: (iv << segment | (block if decrypts else result)) % limit


def _cipher_steps(
    first: Session, text: Port, iv: Port | None, segment: int, follow: NextIv | None
) -> Steps:
    """Each result is a later block: the next, or if there is a `segment`, after those of the IV."""
    once, block = dict(first.once), dict(first.blocks[0])
    holder = once if iv and iv.once else block
    waiting = deque(_segments(holder[iv.name], iv, segment) if iv and segment else ())
    while True:
        result = yield Session(dict(once), (dict(block),))
        if iv and follow:
            holder[iv.name] = follow(holder[iv.name], block[text.name], result)
        waiting.append(result)
        block[text.name] = waiting.popleft()


def _segments(value: int, port: Port, bits: int) -> Iterator[int]:
    for shift in reversed(range(0, 8 * size_of(port), bits)):
        yield value >> shift & ((1 << bits) - 1)


Machine = Callable[[Sequence[Session], bool], Sequence[Sequence[int]]]
"""Runs sessions, or if told so continues the last ones, and gives the results of each."""


def run_chains(
    chains: Sequence[Chain], machine: Machine
) -> Iterator[tuple[Sequence[Session], Sequence[Sequence[int]]]]:
    """Run chains of one shape side by side. Yields the sessions and the results of each step."""
    running = [chain.start() for chain in chains]
    sessions = [next(steps) for steps in running]
    for step in range(chains[0].steps):
        results = machine(sessions, step > 0 and chains[0].is_session)
        yield sessions, results
        sessions = [steps.send(each[-1]) for steps, each in zip(running, results, strict=True)]
