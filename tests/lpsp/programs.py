"""LPSP programs for tests: listings, random code, and what they should compute."""

import random
from collections import defaultdict, deque
from dataclasses import replace

from dfc.backends.lpsp.machine.assembler import assemble
from dfc.backends.lpsp.machine.description_file import bundled_machine
from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.isa import Call, Command, Destination, Loop, Unit
from dfc.compiler.ir import galois
from dfc.compiler.ir.graph import Port, Signature

HEADER = """\
format dfc-lpsp/1
input x u32
result u32
write x 0..32 at 0
read result 0..32 at 1
"""


def image_of(block, extra=""):
    """The input `x` is at address 0, and the result at address 1."""
    return assemble(f"{HEADER}{extra}\nblock\n{block}\nend\n")


def compute(unit, size, operands, poly=0):
    """The table in isa.py, for all but the memories."""
    mask = (1 << size) - 1
    a, b, c, *_ = *(operand & mask for operand in operands), 0, 0
    modulus = 1 << size | poly & mask
    return {
        Unit.ADD: lambda: a + b & mask,
        Unit.SUB: lambda: a - b & mask,
        Unit.MUL: lambda: a * b,
        Unit.ADDMOD: lambda: (a + b) % (c or mask + 1),
        Unit.GFMUL: lambda: galois.multiply(a, b, modulus),
        Unit.MULINV: lambda: galois.invert(a, modulus),
        Unit.XOR2: lambda: a ^ b,
        Unit.XOR3: lambda: a ^ b ^ c,
        Unit.NAND: lambda: ~(a & b) & mask,
        Unit.OR: lambda: a | b,
        Unit.ROL: lambda: (a << size | a) >> size - b % size & mask,
        Unit.ROR: lambda: (a << size | a) >> b % size & mask,
        Unit.SHL: lambda: a << min(b, size) & mask,
        Unit.SHR: lambda: a >> b,
        Unit.EXTRACT: lambda: operands[0] >> operands[1] * size & mask,
        Unit.COMBINE: lambda: a << size | b,
        Unit.MUX: lambda: b if c else a,
    }.get(unit, lambda: a)()


def unrolled(code, subroutines):
    for item in code:
        if isinstance(item, Loop):
            for _ in range(item.count):
                yield from unrolled(item.body, subroutines)
        elif isinstance(item, Call):
            yield from unrolled(subroutines[item.subroutine], subroutines)
        else:
            yield item


def memory_after(image):
    """Run the block one command at a time, each as soon as its operands are there."""
    memory, poly = dict(image.memory), 0
    slots, waiting = defaultdict(deque), []

    def places(command):
        return [slots[command.unit, command.tag, slot] for slot in range(command.slots)]

    for issued in unrolled(image.block, image.subroutines):
        waiting.append(issued)
        while command := next((c for c in waiting if all(places(c))), None):
            waiting.remove(command)
            operands = [place.popleft() for place in places(command)]
            operands += [] if command.immediate is None else [command.immediate]
            if command.unit is Unit.READREG:
                operands = [memory[operands[0]]]
            value = compute(command.unit, command.size, operands, poly)
            if command.unit is Unit.WRITEREG:
                memory[operands[1]] = value
            if command.unit is Unit.WRITEPOLY:
                poly = value
            for to in command.destinations:
                slots[to].append(value)
    return memory


WORDS = 256
_UNITS = [Unit.ADD, Unit.XOR2, Unit.XOR3, Unit.ROL, Unit.REPLICATE, Unit.GFMUL, Unit.WRITEREG]


class _Writer:
    """Writes well-wired code with no care for its tags, so that much of it has hazards."""

    def __init__(self, rng):
        self.rng = rng
        self.tags = rng.choice([2, 3, 6, 12])
        self.counters = iter(range(12, 16))  # the tags that loops have to themselves

    def command(self, unit, size=32, immediate=None):
        return Command(unit, self.rng.randrange(self.tags), size, (), immediate)

    def feed(self, code, command, slot):
        rng = self.rng
        free = [i for i, c in enumerate(code) if isinstance(c, Command) and len(c.destinations) < 2]
        if not free or rng.random() < 0.2:
            code.append(
                self.command(rng.choice([Unit.PUSHIMM, Unit.READREG]), 32, rng.randrange(8))
            )
            free = [-1]
        index = rng.choice(free[-4:])
        to = Destination(command.unit, command.tag, slot)
        code[index] = replace(code[index], destinations=(*code[index].destinations, to))

    def append(self, code, command):
        for slot in range(command.slots):
            self.feed(code, command, slot)
        code.append(command)

    def code(self, depth):
        rng, code = self.rng, []
        for _ in range(rng.randint(1, 5)):
            if depth < 2 and rng.random() < 0.2:
                self.loop(code, depth)
            elif rng.random() < 0.05:
                self.append(code, self.command(Unit.WRITEPOLY))
            else:
                unit = rng.choice(_UNITS)
                address = rng.randrange(32) if unit is Unit.WRITEREG else None
                self.append(code, self.command(unit, rng.choice([8, 32]), address))
        return code

    def loop(self, code, depth):
        """It may step an address, by which it writes a word and reads one near it."""
        rng, body = self.rng, self.code(depth + 1)
        tag = next(self.counters, None) if rng.random() < 0.6 else None
        if tag is None:
            code.append(Loop(rng.randint(1, 12), tuple(body)))
            return
        at = {unit: Destination(unit, tag, 0) for unit in Unit}
        address = Destination(Unit.WRITEREG, tag, 1)
        step, gap = rng.choice([1, 2, 3, 31]), rng.choice([0, 1, 2, 16])
        body += [
            Command(Unit.ADD, tag, 8, (at[Unit.ADD], at[Unit.REPLICATE]), step),
            Command(Unit.REPLICATE, tag, 8, (at[Unit.SUB], address)),
            Command(Unit.SUB, tag, 8, (at[Unit.READREG],), gap),
            Command(Unit.READREG, tag, 32, (at[Unit.WRITEREG],)),
            Command(Unit.WRITEREG, tag),
        ]
        code.append(Command(Unit.PUSHIMM, tag, 8, (at[Unit.ADD],), rng.randrange(WORDS)))
        code.append(Loop(rng.randint(1, 12), tuple(body)))
        code.append(Command(Unit.ADD, tag, 8, (), 0))


def mutated(code, rng):
    """With one command moved, dropped or doubled."""
    code, index = list(code), rng.randrange(len(code))
    if isinstance(code[index], Loop):
        code[index] = replace(code[index], body=mutated(code[index].body, rng) or code[index].body)
    elif rng.random() < 0.8:
        code.insert(max(index + rng.randint(-4, 4), 0), code.pop(index))
    else:
        code[index : index + 1] = code[index : index + 1] * rng.choice([0, 2])
    return tuple(code)


# The second REPLICATE's issue proves that the polynomial is no longer noise.
_SETUP = image_of("""
    WRITEPOLY.15 #27 -> REPLICATE.11.a
    REPLICATE.11
    REPLICATE.11 #0
""").block


def random_image(seed):
    rng = random.Random(seed)
    code = tuple(_Writer(rng).code(depth=0))
    if rng.random() < 0.5:
        code = mutated(code, rng)
    signature = Signature("random", (), Port("result", 32, ()))
    memory = {address: rng.getrandbits(32) for address in range(WORDS)}
    return Image(bundled_machine(), signature, (), (*_SETUP, *code), memory=memory)
