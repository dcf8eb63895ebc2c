"""Seeded random `.df` programs, well typed and plainly small enough for any target.

`python -m tests.random_programs SEED` prints one.
"""

import random
import sys
from functools import partial

from tests.random_words import SHIFTS, Expressions, Index, Layer, Variable, limbs

# The most limbs that one input or variable takes, and that an expanded schedule takes.
VARIABLE_LIMBS = 16
SCHEDULE_LIMBS = 48


def program(seed):
    """The source text for a seed."""
    rng = random.Random(seed)
    text = _one_operation(rng) if rng.random() < 0.12 else _Cipher(rng).text()
    return f"# Random program {seed}.\n{text}\n"


def _width(rng):
    kind = rng.random()
    if kind < 0.4:
        return rng.choice([4, 8, 8, 16, 16, 32, 32])
    if kind < 0.8:
        return rng.randint(1, 20)
    if kind < 0.94:
        return rng.choice([rng.randint(21, 64), 35, 36, 37, 64])
    return rng.choice([rng.randint(65, 256), 128, 256])


def _one_operation(rng):
    """A single operation of any width: the only place where the widest costly ones appear."""
    width = rng.choice([rng.randint(1, 40), rng.randint(1, 72), rng.randint(1, 256)])
    draw = Expressions(rng, [width], budget=10**6)
    draw.variables = [Variable("a", width), Variable("b", width)]
    forms = [draw.binary, draw.unary, draw.product, draw.shift, draw.shift_by_data, draw.select]
    forms += [draw.flag, draw.field_product, draw.field_inverse]
    forms += [partial(draw.modular, function=name) for name in ("addmod", "submod", "montmul")]
    once = rng.choice(["", "once "])
    body = rng.choice(forms)(width, 0)
    return f"cipher f({once}a: u{width}, b: u{width}) -> u{width} = {body}"


def _indent(lines):
    return [f"    {line}" for line in lines]


class _Cipher(Expressions):
    def __init__(self, rng):
        widths = [_width(rng)] * 3 + [_width(rng) for _ in range(rng.randrange(3))]
        super().__init__(rng, widths, budget=rng.choice([40, 80, 150, 250, 400]))
        self.rounds = rng.choice([2, 3, 4, 5, 6, 8, 10, 12, 16, 22, 32])
        self.round_keys = None

    def text(self):
        for _ in range(self.rng.randrange(4)):
            self.declare_layer()
        once = [self.variable("key") for _ in range(self.rng.choice([0, 1, 1, 1, 2]))]
        block = [self.variable("in") for _ in range(self.rng.choice([1, 1, 2]))]
        inputs = [f"once {v.name}: {v.type}" for v in once] + [f"{v.name}: {v.type}" for v in block]
        if self.chance(0.15):
            inputs.append(f"{self.rng.choice(['', 'once '])}unused: u{_width(self.rng) % 40 + 1}")
        self.rng.shuffle(inputs)

        body = self.requirement(self.rng.choice(once + block)) if self.chance(0.15) else []
        self.variables = list(once)
        states = self.rng.choice([0, 0, 0, 1, 1, 2])
        body += [self.declare_state() for _ in range(states)]
        schedule = self.schedule(once) if once and self.chance(0.35) else []
        self.variables += block
        for source in block + [v for v in once if self.chance(0.4)]:
            copy = Variable(self.name("v"), source.width, source.shape, mutable=True)
            self.variables = [copy if v == source else v for v in self.variables]
            body.append(f"var {copy.name} = {source.name}")
        body += schedule
        if self.chance(0.2):
            body += self.statements(self.rng.randint(1, 5), nesting=0)
        else:
            for _ in range(self.rng.choice([1, 1, 1, 2, 2, 3])):
                body += self.statements(self.rng.randrange(2), nesting=0) + self.loop(nesting=1)
        result, expression = self.result()
        head = f"cipher f({', '.join(inputs)}) -> {result.type} {{"
        return "\n".join([*self.declarations, head, *_indent([*body, f"return {expression}"]), "}"])

    def variable(self, prefix, mutable=False):
        width = self.rng.choice(self.widths)
        room = VARIABLE_LIMBS // limbs(width)
        length = min(room, self.rng.choice([1, 2, 2, 3, 4, 4, 5, 8, 16]))
        shapes = [(), (length,), (length,)] + ([(2, min(length, room // 2))] if room > 3 else [])
        return Variable(self.name(prefix), width, self.rng.choice(shapes), mutable)

    def value(self, variable, depth):
        if not variable.shape:
            return self.word(variable.width, depth)
        if len(variable.shape) == 1:
            return self.array(variable.width, variable.shape[0], depth)
        rows = (self.array(variable.width, variable.shape[1], depth) for _ in range(2))
        return f"[{', '.join(rows)}]"

    def requirement(self, variable):
        word = self.element(variable)
        bound = self.rng.getrandbits(self.rng.randint(1, variable.width)) | 1
        condition = self.rng.choice([f"{word} < {bound:#x}", f"{word}[0] == 1", f"{word} != 0"])
        return [f'require {condition}, "drawn at random"']

    def declare_state(self):
        state = self.variable("s", mutable=True)
        from_inputs = self.variables and self.chance(0.6)
        initial = self.value(state, 1) if from_inputs else f"{self.number(state.width):#x}"
        self.variables.append(state)
        return f"state {state.name}: {state.type} = {initial}"

    def using_the_rest(self, text, width):
        """Mixes into an expression the variables that nothing has read yet."""
        for variable in self.variables:
            if not self.reads[variable]:
                self.reads[variable] += 1
                self.budget -= limbs(width) * self.copies
                text += f" ^ {self.element(variable)} as u{width}"
        return text

    def declare_layer(self):
        widths = tuple(self.rng.choice(self.widths) for _ in range(self.rng.randint(1, 3)))
        results = widths[:2] if self.chance(0.3) else widths[:1]
        takes_index = self.chance(0.3)
        name, spare = self.name("layer"), self.budget
        self.budget = allowed = spare // 6
        with self.scope(Index("n", 8, irregular=True) if takes_index else None):
            self.variables = [Variable(self.name("a"), width) for width in widths]
            parameters = [f"{v.name}: {v.type}" for v in self.variables] + ["n: int"] * takes_index
            lines = [self.let() for _ in range(self.rng.randrange(2))]
            values = ", ".join(self.using_the_rest(self.word(w, 2), w) for w in results)
        types = ", ".join(f"u{width}" for width in results)
        if len(results) > 1:
            types, values = f"({types})", f"({values})"
        head = f"layer {name}({', '.join(parameters)}) -> {types}"
        if lines:
            self.declarations += [f"{head} {{", *_indent([*lines, f"return {values}"]), "}"]
        else:
            self.declarations.append(f"{head} = {values}")
        self.layers.append(Layer(name, widths, takes_index, results, allowed - self.budget + 1))
        self.budget = spare

    def schedule(self, once):
        """Expands the `once` inputs into an array with a word for each round."""
        width = self.widths[0]
        self.rounds = length = max(2, min(self.rounds, SCHEDULE_LIMBS // limbs(width)))
        keys = Variable(self.name("ks"), width, (length,))
        name, lag = keys.name, self.rng.randint(1, min(4, length - 1))
        lines = [f"var {name}: {keys.type} = {self.number(width):#x}"]
        with self.scope():
            self.variables = list(once)
            lines.append(f"{name}[0..{lag}] = {self.array(width, lag, 0)}")
            i = Index(self.name("i"), length, irregular=False)
            with self.scope(i, copies=2):
                self.variables = [Variable(f"{name}[{i.name} - 1]", width)]
                step = f"{name}[{i.name}] = {name}[{i.name} - {lag}] ^ {self.word(width, 2)}"
            lines += [f"for {i.name} in {lag}..{length} {{", f"    {step}", "}"]
            if self.chance(0.35):
                lines += self.further_passes(keys)
        self.variables.append(keys)
        self.round_keys = keys
        return lines

    def further_passes(self, keys):
        carried = Variable(self.name("c"), keys.width)
        length, i = keys.shape[0], self.name("i")
        slot = Variable(f"{keys.name}[{i} % {length}]", keys.width)
        with self.scope(copies=2):
            self.variables = [carried, slot]
            mixed = self.word(keys.width, 2)
        return [
            f"var {carried.name} = {keys.name}[{length - 1}]",
            f"for {i} in 0..{self.rng.randint(1, 3) * length} {{",
            f"    {carried.name} += {mixed}",
            f"    {slot.name} ^= {carried.name}",
            "}",
        ]

    def let(self):
        variable = Variable(self.name("t"), self.rng.choice(self.widths))
        line = f"let {variable.name} = {self.word(variable.width, 2)}"
        self.variables.append(variable)
        return line

    def assignment(self):
        target = self.rng.choice([v for v in self.variables if v.mutable])
        width = target.width
        # Mostly updates that lose nothing, or a few rounds would leave only constants.
        operator = self.rng.choice(["^="] * 6 + ["+="] * 4 + ["-=", "-=", "=", "&=", "|="])
        if target.shape and self.chance(0.5) and self.pay(2 * target.limbs):
            if len(target.shape) == 1 and self.chance(0.3):
                start = self.rng.randrange(target.shape[0])
                stop = self.rng.randint(start + 1, target.shape[0])
                return f"{target.name}[{start}..{stop}] = {self.array(width, stop - start, 1)}"
            return f"{target.name} {self.rng.choice([operator, '='])} {self.value(target, 2)}"
        place = self.element(target)
        if self.chance(0.12) and self.pay(4 * limbs(width)):
            return f"{place} {self.rng.choice(SHIFTS)}= {self.integer(width)}"
        if self.chance(0.04) and self.pay(6 * limbs(width) ** 2):
            return f"{place} *= {self.leaf(width)} | 1"
        self.budget -= limbs(width) * self.copies
        self.reads[target] += 1
        value = self.using_the_rest(self.word(width, self.rng.randint(1, 3)), width)
        return f"{place} {operator} {value}"

    def unpacking(self):
        pairs = [layer for layer in self.layers if len(layer.results) == 2]
        if pairs and self.pay((layer := self.rng.choice(pairs)).cost):
            call = self.call_of(layer, 1)
            parts = [Variable(self.name("t"), width) for width in layer.results]
            self.variables += parts
            return [f"let ({parts[0].name}, {parts[1].name}) = {call}", self.assignment()]
        words = [v for v in self.variables if v.mutable and not v.shape]
        if len(words) < 2:
            return [self.assignment()]
        a, b = self.rng.sample(words, 2)
        swapped = f"{b.name} as u{a.width}, ({a.name} as u{b.width}) ^ {self.word(b.width, 2)}"
        return [f"({a.name}, {b.name}) = ({swapped})"]

    def condition(self):
        index = self.rng.choice(self.indices)
        i, some, period = index.name, self.rng.randrange(index.stop), self.rng.randint(2, 4)
        return self.rng.choice(
            [
                f"{i} < {index.stop - 1}",
                f"{i} > 0",
                f"{i} == {some}",
                f"{i} >= {some}",
                f"{i} % {period} == {self.rng.randrange(period)}",
                f"{i} != 0 && {i} <= {some}",
                f"{i} == 0 || {i} == {index.stop - 1}",
            ]
        )

    def branches(self):
        lines = []
        heads = [f"if {self.condition()} {{", f"}} else if {self.condition()} {{", "} else {"]
        for head in [heads[0], *(head for head in heads[1:] if self.chance(0.35))]:
            with self.scope():
                lines += [head, f"    {self.assignment()}"]
        return [*lines, "}"]

    def loop(self, nesting):
        # An irregular loop may have to be unrolled, so it is short and pays for every turn.
        irregular = self.chance(0.35)
        turns = self.rng.randint(1, 5) if irregular or nesting > 1 else self.rounds
        index = Index(self.name("i"), turns, irregular)
        over = self.rng.choice([f"0..{turns}"] * 4 + [f"reverse(0..{turns})"])
        if irregular and self.chance(0.2):
            over = str(self.rng.sample(range(turns), turns))
        with self.scope(index, copies=turns if irregular else 2):
            body = []
            if self.round_keys and turns == self.rounds:
                target = self.rng.choice([v for v in self.variables if v.mutable])
                key = f"{self.round_keys.name}[{index.name}] as u{target.width}"
                body.append(f"{self.element(target)} {self.rng.choice('^+')}= {key}")
            body += [self.assignment(), *self.statements(self.rng.randint(0, 3), nesting)]
        return [f"for {index.name} in {over} {{", *_indent(body), "}"]

    def statements(self, count, nesting):
        lines = []
        for _ in range(count):
            kind = self.rng.random()
            if self.budget <= 0:
                break
            if kind < 0.15:
                lines += [self.let(), self.assignment()]
            elif kind < 0.3:
                lines += self.unpacking()
            elif kind < 0.45 and self.indices:
                lines += self.branches()
            elif kind < 0.6 and 0 < nesting < 3:
                lines += self.loop(nesting + 1)
            else:
                lines.append(self.assignment())
        return lines

    def result(self):
        """Some or all of the variables, as words of the first one's width."""
        first, *others = [v for v in reversed(self.variables) if v.mutable]
        if self.chance(0.1 if others else 0.7):
            return first, first.name
        width, parts, count = first.width, [], 0
        for variable in [first, *others]:
            words = variable.limbs // limbs(variable.width)
            if (count + words) * limbs(width) > 2 * VARIABLE_LIMBS:
                continue
            name = variable.name
            flat = [f"[{name}]", name, f"({name}[0] ++ {name}[1])"][len(variable.shape)]
            parts.append(flat if variable.width == width else f"({flat} as u{width})")
            count += words
        repeated = self.element(first)
        for extra in [f"{self.number(width):#x} as u{width}", repeated, self.leaf(width)]:
            if self.chance(0.2):
                parts.insert(self.rng.randint(0, len(parts)), f"[{extra}]")
                count += 1
        return Variable("result", width, (count,)), " ++ ".join(parts)


if __name__ == "__main__":
    print(program(int(sys.argv[1])), end="")
