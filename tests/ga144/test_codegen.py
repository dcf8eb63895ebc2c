"""Each pass of the node compiler, before and after. docs/search.md describes the text."""

import re
from random import Random
from textwrap import dedent

import pytest

from dfc.backends.ga144._search import run_codegen
from dfc.backends.ga144.machine.chip import DOWN, PORT_NAMES
from tests.ga144.rig import MASK, answers, rig

PORTS = {name: address for address, name in PORT_NAMES.items()}


def after(name, text):
    """With `|` for the end of a line, both ways."""
    return run_codegen(name, dedent(text).replace("|", "\n")).strip().replace("\n", " | ")


def run_node(schedule, *words, reads=1):
    """What the compiled node answers on the simulator, with the host at its `down` port."""
    header, listing = run_codegen("node", schedule.replace("|", "\n")).split("\n", 1)
    pairs = (field.split("=") for field in header.split()[1:])
    state = {name: PORTS.get(value) or int(value) for name, value in pairs}
    state["stack"] = (0,) * state.get("stack", 0)
    return answers(rig(listing, sends=len(words), reads=reads, **state), *words)


CONTROL = {
    "a loop is kept": ("1 (5: 2 3) 4", "1 2 3 4", "1 (5: 2+3) 4"),
    "an idle loop goes": ("1 (5: 2 3) 4", "1 4", "1+4"),
    "a loop of a loop is one": ("1 (5: 2 (7: 3)) 4", "1 3", "1 (35: 3)"),
    "so is a loop of copies": ("1 (5: 2 4 2) 3", "1 2", "1 (10: 2)"),
    "a loop takes in what follows": ("1 (5: 2 3) 2 4", "1 2 3", "1 (6: 3 > 2)"),
    "and what comes before": ("1 3 (5: 2 3) (4: 2 3)", "1 2 3", "1 (10: 2 > 3)"),
    "a flat list gets loops": ("1 2 3 2 3 2 3", "1 2 3", "1 (3: 2+3)"),
    "so does a body": ("1 (9: 2 2 2 3)", "1 2 3", "1 (9: (3: 2) 3)"),
    "and a list of loops": ("1 (3: 2) 3 (3: 2) 3", "1 2 3", "1 (2: (3: 2) 3)"),
    "the most for one counter": ("1 (262144: 2)", "1 2", "1 (262144: 2)"),
    "more is factored": ("1 (400000: 2)", "1 2", "1 (2x200000: 2)"),
    "after merging too": ("1 (1000: (100000: 2))", "1 2", "1 (400x250000: 2)"),
    "a prime starts short": ("1 (262147: 2)", "1 2", "1 (2x262144-262141: 2)"),
    "for ever needs no counter": ("1 (400000: 2 3) 4", "2 3", "2+3"),
    "nor with a turn outside": ("1 (4: 2 2 3) 2 2 3", "2 3", "(2: 2) 3"),
}


@pytest.mark.parametrize(("tree", "blocks", "expected"), CONTROL.values(), ids=CONTROL)
def test_control(tree, blocks, expected):
    assert after("control", f"block {tree} | in {blocks}") == f"block {expected}"


def unrolled(tree):
    def turns(loop):
        before, _, after_entry = loop[2].rpartition(">")
        return f"{after_entry} " + f"{before} {after_entry} " * (int(loop[1]) - 1)

    while "(" in tree:
        tree = re.sub(r"\((\d+):([^()]*)\)", turns, tree)
    return tree.replace("+", " ").split()


def test_control_keeps_the_order_of_any_tree():
    random = Random(0)

    def items(depth):
        return " ".join(
            f"({random.randint(2, 4)}: {items(depth - 1)})"
            if depth and random.random() < 0.4
            else random.choice("234")
            for _ in range(random.randint(1, 4))
        )

    for _ in range(1000):
        tree = f"1 {items(3)}"
        blocks = sorted({*unrolled(tree)} - {random.choice("2345")})
        control = after("control", f"block {tree} | in {' '.join(blocks)}").removeprefix("block")
        assert unrolled(control) == [block for block in unrolled(tree) if block in blocks], tree


def test_a_node_with_session_work_keeps_its_counts():
    before = "session 1 (8: 2) | block (9: 2) 3 | in 0 2"
    assert after("control", before) == "session (8: 2) | block (9: 2)"


STACK = {
    "operands in place": (
        "[receive down] x | [receive down] y | x y [xor] z | z [send down]",
        "@:down @:down xor !:down",
    ),
    "a second use is a copy": (
        "[receive down] x | x [2*] y | x y [+] z | z [send down]",
        "@:down dup 2* + !:down",
    ),
    "a dead cell may stay at the bottom": (
        "[receive down] x | [receive down] y | x [send down] | y [send up]",
        "@:down @:down over !:down !:up",
    ),
    "the return stack holds what is in the way": (
        "[receive down] x | [receive down] y | [receive down] z"
        "| y [send down] | x [send down] | z [send down]",
        "@:down @:down @:down >r !:down !:down r> !:down",
    ),
    "a literal is pushed during the wait": (
        "[receive down] x | x [5 xor] y | y [send down]",
        "5 @:down xor !:down",
    ),
    "what lies too deep goes to RAM": (
        "|".join([*(f"[receive down] {v}" for v in "abcde"), *(f"{v} [send up]" for v in "aedcb")]),
        "@:down !:0 @:down @:down @:down @:down @:0 !:up !:up !:up !:up !:up",
    ),
}


@pytest.mark.parametrize(("steps", "expected"), STACK.values(), ids=STACK)
def test_stack(steps, expected):
    assert after("stack", f"block 1 | in 1 | {steps}") == expected


LOOP = """
    block 1 (400000: 2) 3
    in 1 | [receive down] x | x [write s]
    in 2 | [read s] x | x [5 +] y | y [write s]
    in 3 | [read s] x | x [send down]
"""


def test_a_variable_lives_in_ram_or_on_the_stack():
    assert after("stack", LOOP) == "1: @:down !:0 | 2: @:0 5 + !:0 | 3: @:0 !:down"
    assert after("stack", LOOP + "stacked s") == "1: @:down | 2: 5 + | 3: !:down"


REGISTERS = {
    "both are in place": ("entry a=up b=down | @:down !:up", "@b !"),
    "A steps through RAM": ("entry b=down | @:3 @:4 @:5 !:down", "3 a! @+ @+ @ !b"),
    "a load hides in a wait": ("entry b=down | @:down 2* !:up", "up a! @b 2* !"),
    "what is needed later gives way": ("entry a=3 b=down | @:down !:up @:3", "@b up b! !b @"),
    "code that uses A loses it": ("entry a=up b=down | exit b=down | a! a !:up", "a! a up a! !"),
    "the exit gets what it expects": ("entry b=down | exit b=up | !:down", "!b up b!"),
}


@pytest.mark.parametrize(("before", "expected"), REGISTERS.values(), ids=REGISTERS)
def test_registers(before, expected):
    assert after("registers", before) == expected


PART = "7 xor 2* dup 9 and"
OUTLINE = {
    "a run is a loop": ("5 xor 2* " * 5, "(5: 5 xor 2*)"),
    "copies apart are calls": (
        f"{PART} drop 1 {PART} inv {PART}",
        f"L0: {PART} ; | call L0 drop 1 call L0 inv call L0",
    ),
    "a short run would not pay": ("2* 2* 2* 2*", "2* 2* 2* 2*"),
    "a counter needs a free cell": ("depth 9 |" + " 2*" * 20, "2*" + " 2*" * 19),
    "a call would hide what `r>` wants": (
        f"depth 2 | r> {PART} inv r> {PART}",
        f"r> {PART} inv r> {PART}",
    ),
}


@pytest.mark.parametrize(("before", "expected"), OUTLINE.values(), ids=OUTLINE)
def test_outlining(before, expected):
    assert after("outline", before) == expected


PACK = {
    "some opcodes fit the last slot": ("dup dup dup dup", "dup dup dup dup"),
    "others start a word": ("dup dup dup drop", "dup dup dup . | drop . . ."),
    "a sum waits for its carries": ("dup +", "dup . + ."),
    "but not in the last slot": ("dup dup dup +", "dup dup dup +"),
    "literals follow their word": ("1 2 xor 3", "@p @p xor @p | 1 | 2 | 3"),
    "slot 2 reaches its own page": ("L0: dup drop jump L0", "dup drop jump 0"),
    "and no other": (
        "L0: 1 1 1 1 1 1 1 1 dup drop jump L0",
        "@p @p @p @p | 1 | 1 | 1 | 1 | " * 2 + "dup drop . . | jump 0",
    ),
    "nor a label to come": ("dup drop jump L0 L0: ;", "dup drop . . | jump 2 | ;"),
    "a loop in one word": ("(4: 2*)", "@p >r . . | 3 | 2* unext . ."),
    "a loop with a literal": ("(4: 5 xor)", "@p >r . . | 3 | @p xor next 2 | 5"),
}


@pytest.mark.parametrize(("before", "expected"), PACK.values(), ids=PACK)
def test_packing(before, expected):
    assert after("pack", before) == expected


def test_outlined_and_packed_code_computes_the_same():
    code = "@b " + "3 + 2* " * 5 + f"{PART} xor {PART} + !b"
    *subroutines, main = after("outline", code).split(" | ")
    assert subroutines
    assert "(5:" in main
    results = [
        answers(rig(run_codegen("pack", text), b=DOWN), 1234)
        for text in (f"L9: {code} jump L9", f"L9: {main} jump L9 {' '.join(subroutines)}")
    ]
    x = 1234
    for _ in range(5):
        x = 2 * (x + 3)
    x = 2 * (x ^ 7)
    x = 2 * (x ^ (x & 9) ^ 7)
    assert results == [[x + (x & 9) & MASK]] * 2


def test_a_wire_is_one_word():
    hop = "[receive down] x | x [send up]"
    before = f"block 1 (9: 2) | in 1 | {hop} | in 2 | {hop}"
    assert after("node", before) == r"\ p=0 a=down b=up | @ !b jump 0"


@pytest.mark.parametrize("count", [2, 262_144, 262_145, 262_147, 400_000])
@pytest.mark.parametrize("home", ["", "stacked s"])
def test_a_loop_runs_its_count(count, home):
    assert run_node(LOOP.replace("400000", str(count)) + home, 7) == [7 + 5 * count & MASK]


def test_a_long_loop_is_entered_in_its_middle():
    schedule = LOOP.replace("(400000: 2) 3", "4 (262146: 2 4) 3")
    schedule += "in 4 | [read s] x | x [inv] y | y [write s]"
    x = ~7
    for _ in range(262_146):
        x = ~(x + 5)
    assert run_node(schedule, 7) == [x & MASK]


@pytest.mark.parametrize("step", ["x [5 +] y | y [write s]", "x [write s]"])
def test_a_nest_fits_as_far_as_the_return_stack_goes(step):
    def nest(depth):
        tree, steps = "2", f"in 2 | [read s] x | {step}"
        for block in range(3, 3 + depth):
            tree, steps = f"(2: {tree} {block})", f"{steps} | in {block} | [read s] x | x [write s]"
        return (
            f"block 1 {tree} 99 | stacked s | in 1 | [receive down] x | x [write s] | {steps}"
            "| in 99 | [read s] x | x [send down]"
        )

    assert run_node(nest(9), 7) == [7 + 5 * 512 * ("+" in step)]
    assert after("node", nest(10)) == "does not fit"


OPERATIONS = {
    "xor": lambda x, y: x ^ y,
    "and": lambda x, y: x & y,
    "+": lambda x, y: x + y & MASK,
    "inv +": lambda x, y: x + ~y & MASK,
}


@pytest.mark.parametrize("seed", range(40))
def test_a_random_schedule_computes_what_it_says(seed):
    random = Random(seed)
    values = [random.getrandbits(18) for _ in range(random.randint(2, 6))]
    words, lines = list(values), [f"[receive down] v{i}" for i in range(len(values))]
    for _ in range(random.randint(1, 9)):
        x, y = random.choices(range(len(values)), k=2)
        name = random.choice(list(OPERATIONS))
        lines.append(f"v{x} v{y} [{name}] v{len(values)}")
        values.append(OPERATIONS[name](values[x], values[y]))
    sent = [len(values) - 1, *random.choices(range(len(values)), k=2)]
    schedule = "|".join(["block 1 | in 1", *lines, *(f"v{i} [send down]" for i in sent)])
    assert run_node(schedule, *words, reads=3) == [values[i] for i in sent]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("node", "block 1 | in 1 | x [send down]", "line 3: `x` is not a value"),
        ("node", "block 1 | in 1 | [receive down x", "line 3: the line ends too soon"),
        ("node", "block 1 | in 2 | [receive down] x", "block 2 never runs"),
        ("node", "session 1 | block 2 | in 1 | [receive down] x", "needs block 0"),
        ("control", "block (1: 1) | in 1", "line 1: `1` is not a number from 2"),
        ("pack", "dup | swap", "line 2: `swap` is not"),
        ("pack", "jump L1", "lacks its label"),
        ("link", "", "no pass `link`"),
    ],
)
def test_bad_text_is_refused(name, text, reason):
    with pytest.raises(ValueError, match=reason):
        after(name, text)
