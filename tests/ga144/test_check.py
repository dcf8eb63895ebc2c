"""The checker, handed right images and wrong ones."""

import random
from dataclasses import replace

import pytest

from dfc.backends.ga144 import _simulator
from dfc.backends.ga144.machine.check import check
from dfc.backends.ga144.machine.chip import DOWN, IO_REGISTER, LEFT, RIGHT, UP
from dfc.backends.ga144.machine.image import Host, Image, Node, Transfer
from dfc.backends.ga144.machine.simulate import run
from dfc.backends.ga144.settings import Settings
from dfc.compiler.errors import SimulationError
from dfc.compiler.ir.graph import Port, Signature
from tests.ga144.rig import MASK, answers, blocks, node, rig

ECHO = "@b !b jump 0"
KEY = Transfer(608, True, name="k", width=8)
SEND = Transfer(608, True, name="x", width=8)
READ = Transfer(608, False, name="result", width=8)
SIGNATURE = Signature("f", (Port("k", 8, (), once=True), Port("x", 8, ())), Port("result", 8, ()))


def hosted(block=(SEND, READ), session=(), host=708, code=ECHO, **state):
    nodes = {608: replace(node(code, b=DOWN), **state)}
    return Image(nodes, ((Host(host, session, block),),), SIGNATURE)


def tables(*ports):
    numbers = {LEFT: 607, RIGHT: 609, UP: 508}
    return {numbers[port]: Node(tuple(range(port, port + 64)), p=port) for port in ports}


TWO_TABLES = """
      @b dup @p . | 64 | and if low
      @p jump ask | right
low:  @p jump ask | left
ask:  a! drop @p . | @p a! @ !p | ! ! @ . | !b jump 0
"""

# Bit 7 picks the table, and only the branch on it shows that the xor clears it from the address.
BIT_7_CLEARED = """
      @b dup @p . | 128 | and if low
      xor @p a! @p | right | @p a! @ !p | ! ! @ . | !b jump 0
low:  xor @p a! @p | left | @p a! @ !p | ! ! @ . | !b jump 0
"""

DIAMONDS_IN_A_LOOP = """
      @b @p >r . | 999
turn: 2* -if even | @p xor jump join | 0x1b
even: @p xor jump join | 0
join: next turn | !b jump 0
"""

CALLS_IN_ARMS = """
      @b -if even | call f | inv !b jump 0
even: call f | 2* !b jump 0
f:    2/ ;
"""

# The arms leave nothing to tell them apart, so they are one path again before the xor.
CLEARED_AFTER_A_JOIN = """
      @b dup @p . | 128 | and if low
      jump join
low:  jump join
join: xor a! @ . | !b jump 0
"""

# Two paths, held apart by a port address in A, become one between the mask and the xor.
CLEARED_ACROSS_A_JOIN = """
      @b -if low | @p jump ask | right
low:  @p jump ask | left
ask:  a! @b xor . | @p and dup @p | 255 | 128 | and dup a! . | jump join
join: xor a! @ . | !b jump 0
"""

# The entry at the top two of 8 bits cancels them, so that a table of 64 can be read at the rest.
CANCELLED_BY_A_TABLE = """
      jump go | 0 | 0 | 0x43 | 0x86 | 0xc5
go:   @b dup 2/ . | 2/ 2/ 2/ . | 2/ 2/ @p . | 2 | . + a! . | @ xor 2* . | a! @ !b . | jump go
"""


def filled(code, **options):
    """An image in which every word of RAM can be loaded."""
    return rig(code + "| 0" * (64 - len(node(code).ram)), **options)


PROVABLE = {
    "cleared after a join": filled(CLEARED_AFTER_A_JOIN, width=8),
    "cleared across a join": filled(CLEARED_ACROSS_A_JOIN, sends=2),
    "cancelled by a table": filled(CANCELLED_BY_A_TABLE, width=8),
    "high part of a product": filled(
        "@b @b a! @p | 0 | @p >r . . | 6 | . +* unext | a! @ !b . | jump 0", sends=2, width=7
    ),
    "echo": rig(ECHO),
    "two tables": rig(TWO_TABLES, width=7, others=tables(LEFT, RIGHT)),
    "bit 7 cleared": rig(BIT_7_CLEARED, width=8, others=tables(LEFT, RIGHT)),
    "diamonds in a loop": rig(DIAMONDS_IN_A_LOOP),
    "calls in arms": rig(CALLS_IN_ARMS),
    "junk masked": rig("@b drop 2* . | 2* @p and . | 3 | !b jump 0"),
    "junk xored in and out": rig("@b over xor . | xor !b jump 0"),
    "zero from junk": rig("@b drop dup . | xor !b jump 0"),
    "junk above an address": rig(
        "@b a 2* . | 2* unext | xor a! @ . | !b @p >r . | 7 | jump 0", width=2, rstack=(7,)
    ),
    "table at a base": rig("@b @p . + | 5 | a! @ !b . | . | jump 0 | 1 | 2 | 3 | 4", width=2),
    "multiply": rig("@b dup a! . | @p @p >r . | 0 | 17 | +* unext a . | xor !b jump 0"),
    "carry cleared": rig("@p dup . + | 0 | @b dup . + | !b jump 0", p=0x200),
    "memory node": rig(
        "@p ! @p . | @p a! @p . | 9 | ! @b ! @p | ! @ !p | ! @ !b . | jump 0",
        a=UP,
        others={508: node(p=UP)},
    ),
    "node that leaves its port": rig(
        "@p ! . . | jump 0 | again: @b ! @ . | !b jump again",
        a=UP,
        others={508: node("@b -if 2 | !b jump 0 | !b jump 0", p=UP, b=UP)},
    ),
}


@pytest.mark.parametrize("name", PROVABLE)
def test_what_is_proved_takes_one_time_and_ignores_noise(name):
    image = PROVABLE[name]
    assert check(image) == ((), ())
    values = [0, MASK, *random.Random(0).sample(range(MASK), 30)]
    assert len({run(image, blocks(x, x)).block_times for x in values}) == 1
    assert len({run(image, blocks(*values), seed=seed).results for seed in range(5)}) == 1


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (hosted(ram=(0,) * 65), "65 words do not fit in RAM"),
        (hosted(ram=(1 << 18,)), "word 0 of RAM does not fit in 18 bits"),
        (hosted(stack=(0,) * 11), "11 words do not fit in the data stack"),
        (hosted(rstack=(0,) * 10), "10 words do not fit in the return stack"),
        (hosted(b=0x200), "B does not fit in 9 bits"),
        (hosted(host=607), "not an I/O node"),
        (hosted(host=705), "608 is not its neighbour"),
        (rig(ECHO, others={708: node(p=DOWN)}), "also has an entry"),
        (rig(ECHO, others={618: node(p=DOWN)}), "618 is not on the chip"),
        (hosted((KEY, READ)), "`once` input 'k' with every block"),
        (hosted(session=(SEND,)), "which only a block has"),
        (hosted((SEND, replace(SEND, bit=7, width=1), READ)), "bit 7 of 'x' twice"),
        (hosted((SEND, READ, SEND, READ)), "reads bit 0 of the result twice"),
        (hosted((SEND, replace(READ, width=7))), "never reads bit 7"),
        (hosted(session=(Transfer(608, True, 0),) * 33), "33 constants in `session`"),
        (hosted(code="@b inv !b . | jump 0"), "bits above its width"),
        (rig("@b @b !b"), "deadlock:\n  host 708 waits to read from 608\n  node 608"),
        (rig("@b !b @b . | !b @b @b"), "deadlock"),
        (rig("@b @", a=UP, others=tables(UP)), "node 508 executing port 0x145 waits to read"),
        (rig("@b if on | . | on: !b jump 0"), "depends on data, by 7200 ps"),
        (rig("@b !b if 0 | . jump 0"), "branches on a value that is undefined"),
        (rig("@b dup !b . | if 0 | jump 0"), "reads from 708 at a time that depends on data"),
        (rig("@b if on | @b | on: !b jump 0"), "for some data"),
        (rig("@b dup >r . | unext !b jump 0"), "loop count that depends on data"),
        (rig("@b over xor . | !b jump 0"), "has undefined bits"),
        (rig("@b dup . + | !b jump 0", p=0x200), "has undefined bits"),
        (rig("@b a! @ . | !b jump 0", width=2), "has undefined bits"),
        (rig("@b call 2 | jump 0 | r> !b jump 0"), "has undefined bits"),
        (rig("@b @ !b"), "load address that is undefined"),
        (rig("@b ;"), "return address that is undefined"),
        (rig("@b"), "instruction word that is undefined"),
        (rig("@b dup + . | !b jump 0"), "before its operands have settled"),
        (rig("@b !", a=IO_REGISTER), "sets its pins"),
        (rig(TWO_TABLES, width=7, others=tables(LEFT)), "609, which is not in the image"),
        (rig(TWO_TABLES.replace("low:", "low: . |"), width=7, others=tables(LEFT, RIGHT)), "time"),
    ],
)
def test_a_wrong_image_has_a_fault(image, message):
    assert message in "\n".join(check(image).faults)


@pytest.mark.parametrize("budget", [200, 10**6])
def test_a_fault_that_only_a_second_session_shows(budget):
    code = "@b | again: @b if block | jump stuck | block: @b !b jump again | stuck: !b"
    image = hosted((Transfer(608, True, 0), SEND, READ), (Transfer(608, True, 1),), code=code)
    assert run(image, blocks(1, 2, 3)).results == ((1, 2, 3),)
    assert "deadlock" in check(image, budget=budget).faults[0]


def test_only_a_long_proof_leaves_out_blocks():
    def stuck_after(count):
        return hosted(code="@b !b . . |" * count + "@b @b")

    assert "deadlock" in check(stuck_after(4)).faults[0]
    assert check(stuck_after(4), budget=200).proved
    assert "deadlock" in check(stuck_after(2), budget=200).faults[0]


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (rig("@b a! @ . | !b jump 0" + "| 0" * 62, width=8), "bits 7 and 8 may depend on data"),
        (rig("@b dup a! . | dup ! !b . | jump 0", width=6), "store address that depends on data"),
        (rig("@b >r ;"), "return address that depends on data"),
        (rig("jump down"), "instruction word that depends on data"),
        (rig("@ !b jump 0", a=0x195), "several ports at once"),
        (rig("@ @b !b", a=IO_REGISTER), "reads the io register"),
        (rig("@b | again: 2* -if again | . jump again"), "budget ran out"),
        (rig("jump 0"), "budget ran out"),
    ],
)
def test_what_cannot_be_followed_is_not_proved(image, message):
    verdict = check(image, budget=100_000)
    assert verdict.faults == ()
    assert message in verdict.unproved[0]
    assert not verdict.proved


@pytest.mark.parametrize(
    ("code", "right", "wrong", "options"),
    [
        (CLEARED_AFTER_A_JOIN, "128", "64", {"width": 8}),
        (CLEARED_AFTER_A_JOIN, "128", "128", {"width": 9}),
        (CLEARED_AFTER_A_JOIN, "join: xor", "join: 2/ xor |", {"width": 8}),
        (CLEARED_AFTER_A_JOIN, "join: xor", "join: drop", {"width": 8}),
        (CLEARED_ACROSS_A_JOIN, "128", "64", {"sends": 2}),
        (CLEARED_ACROSS_A_JOIN, "255", "511", {"sends": 2}),
        (CANCELLED_BY_A_TABLE, "0xc5", "0x85", {"width": 8}),
        (CANCELLED_BY_A_TABLE, "0x43 | 0x86", "0x86 | 0x43", {"width": 8}),
        (CANCELLED_BY_A_TABLE, "| 2 |", "| 1 |", {"width": 8}),
        (CANCELLED_BY_A_TABLE, "2/ 2/ @p", "2/ . @p", {"width": 8}),
        (CANCELLED_BY_A_TABLE, "@b dup 2/ .", "@b @b 2/ .", {"width": 8, "sends": 2}),
    ],
)
def test_a_near_miss_that_can_leave_ram_is_not_proved(code, right, wrong, options):
    assert right in code
    image = filled(code.replace(right, wrong), **options)
    verdict = check(image)
    assert verdict.faults == ()
    assert "bits 7 and 8 may depend on data" in verdict.unproved[0]
    with pytest.raises(SimulationError, match=r"in ROM|neither a port"):
        run(image, blocks(*range(512)))


def test_doubts_are_listed_with_the_faults():
    assert check(rig("@b >r ;")).unproved[0].startswith("node 608 at 0x000")


@pytest.mark.parametrize(
    ("options", "faults"),
    [
        (Settings(io=(705, 708), avoid=(607,), max_nodes=2), ()),
        (Settings(io=(705,)), ("host 708 is not among the nodes given with --io",)),
        (Settings(avoid=(608,)), ("node 608 is used, though --avoid names it",)),
        (Settings(max_nodes=1), ("an instance takes 2 nodes, and --max-nodes is 1",)),
    ],
)
def test_options(options, faults):
    assert check(hosted(), options).faults == faults


def test_max_nodes_applies_to_each_instance():
    first = hosted()
    other = Host(701, (), (replace(SEND, neighbour=601), replace(READ, neighbour=601)))
    nodes = {608: first.nodes[608], 601: first.nodes[608], 501: node(p=UP), 600: node(p=RIGHT)}
    image = Image(nodes, (*first.instances, (other,)))
    assert check(image, Settings(max_nodes=4)).proved
    assert check(image, Settings(max_nodes=3)).faults == (
        "an instance takes 4 nodes, and --max-nodes is 3",
    )


def random_code(rng):
    simple = ["2*", "2/", "inv", ". +", "and", "xor", "dup", "over", "drop", ". +*", "a", "dup a!"]
    simple += ["over xor", "over xor xor"]
    words = []
    for label in range(rng.randint(1, 7)):
        constant = rng.choice([0, 1, 3, 0x80, 0xFF, MASK, 0x20000, rng.getrandbits(18)])
        first, second = rng.choices(["2*", "2/", "inv", "xor", "and", "dup", "drop"], k=2)
        branch = rng.choice(["if", "-if"])
        diamond = f"{branch} b{label} | {first} jump j{label} | b{label}: {second} jump j{label}"
        choices = [
            *rng.choices(simple, k=4),
            f"@p {rng.choice(['and', 'xor', '. +', ''])} | {constant}",
            f"{diamond} | j{label}:",
            f"@p and a! | {rng.getrandbits(3)} | @+ drop @+",
            f"dup @p and | {1 << rng.randrange(18)} | {diamond} | j{label}: xor",
            f"dup {first} @p | {rng.getrandbits(2)} | and @p . + | {label % 4} | a! @+ xor",
        ]
        words.append(rng.choice(choices))
    return " | ".join(words)


def test_the_prover_claims_no_bit_that_the_simulator_contradicts():
    rng = random.Random(0)
    claims = 0
    for _ in range(400):
        start = f"@p dup . + | 0 | @b @b over . | a! | {random_code(rng)}"
        state = {"sends": 2, "width": rng.choice([1, 3, 9, 16, 18])}
        if "+*" not in start:
            state["p"] = rng.choice([0, 0x200])
        if "@+" in start:
            # Its table is the first words of RAM, which the two images below must share.
            start += " | ." * 4
        image = rig(f"{start} | dup !b @b", **state)
        inputs = [rng.choices([0, MASK, rng.getrandbits(18)], k=2) for _ in range(8)]
        seen = [answers(image, *words, seed=seed)[0] for seed, words in enumerate(inputs)]
        for bit in rng.sample(range(18), 4):
            masked = rig(f"{start} | @p and !b . | {1 << bit} | . jump 0", **state)
            *sends, _ = masked.instances[0][0].block
            host = Host(708, (), (*sends, Transfer(608, False, seen[0] & 1 << bit)))
            verdict = _simulator.prove(replace(masked, instances=((host,),)), [False], 10**6)
            assert "not the constant" not in "".join(verdict.faults), start
            if not verdict.faults and not verdict.unproved:
                claims += 1
                assert len({word >> bit & 1 for word in seen}) == 1, start
    assert claims > 100
