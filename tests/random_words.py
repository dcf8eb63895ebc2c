"""Random `.df` expressions that are well typed by construction. See `random_programs`.

Each form of expression has a rough cost in operations on 16-bit limbs, and is chosen only while
the program's budget can pay for it. That is what keeps a program plainly small enough to fit.
"""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from math import prod


@dataclass(frozen=True)
class Variable:
    name: str
    width: int
    shape: tuple = ()
    mutable: bool = False

    @property
    def type(self):
        return f"u{self.width}" + "".join(f"[{n}]" for n in self.shape)

    @property
    def limbs(self):
        return limbs(self.width) * prod(self.shape)


@dataclass(frozen=True)
class Index:
    """An `int` below `stop`. Only an irregular one may change the shape of the code it is in."""

    name: str
    stop: int
    irregular: bool


@dataclass(frozen=True)
class Layer:
    name: str
    widths: tuple
    takes_index: bool
    results: tuple
    cost: int


def limbs(width):
    return -(-width // 16)


def _remainder(a, b):
    while a.bit_length() >= b.bit_length():
        a ^= b << (a.bit_length() - b.bit_length())
    return a


def _is_irreducible(poly):
    """Ben-Or's test: no factor in common with x^(2^k) - x for any k up to half the degree."""
    power = 2
    for _ in range((poly.bit_length() - 1) // 2):
        power = _remainder(int(f"{power:b}", 4), poly)
        a, b = poly, power ^ 2
        while b:
            a, b = b, _remainder(a, b)
        if a != 1:
            return False
    return True


@cache
def irreducible(degree):
    return next(p for p in range((1 << degree) + 1, 2 << degree, 2) if _is_irreducible(p))


class Expressions:
    """Draws expressions over the names in scope, and collects the declarations that they need."""

    def __init__(self, rng, widths, budget):
        self.rng = rng
        self.widths = widths
        self.budget = budget
        self.copies = 1  # how often the text being drawn may appear in the compiled code
        self.variables = []
        self.indices = []
        self.layers = []
        self.tables = []
        self.declarations = []
        self.names = 0
        self.reads = Counter()

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def chance(self, probability):
        return self.rng.random() < probability

    def pay(self, cost):
        if cost * self.copies > self.budget:
            return False
        self.budget -= cost * self.copies
        return True

    @contextmanager
    def scope(self, index=None, copies=1):
        saved = self.variables, self.indices, self.copies
        self.variables = list(self.variables)
        self.indices = self.indices + ([index] if index else [])
        self.copies *= copies
        yield
        self.variables, self.indices, self.copies = saved

    def number(self, width):
        edges = [0, 1, (1 << width) - 1, 1 << (width - 1)]
        return self.rng.choice(edges) if self.chance(0.2) else self.rng.getrandbits(width)

    def integer(self, stop):
        """An `int` in 0..stop, made from a loop index where that is allowed."""
        direct = [index for index in self.indices if index.stop <= stop]
        irregular = [index for index in self.indices if index.irregular]
        if direct and self.chance(0.6):
            index = self.rng.choice(direct)
            if index.irregular or index.stop * 2 > stop:
                return self.rng.choice([index.name, index.name, f"{stop - 1} - {index.name}"])
        if irregular and self.chance(0.7):
            index = self.rng.choice(irregular).name
            offset = self.rng.randrange(stop)
            step = self.rng.choice([index, f"{self.rng.randint(2, 7)} * {index}", f"{index} / 2"])
            return f"({step} + {offset}) % {stop}"
        return str(self.rng.randrange(stop))

    def element(self, variable):
        return variable.name + "".join(f"[{self.integer(n)}]" for n in variable.shape)

    def leaf(self, width):
        same = [v for v in self.variables if v.width == width]
        choices = same if same and self.chance(0.8) else self.variables
        # Favour what has been read least, or much of the program would be dead code.
        (variable,) = self.rng.choices(choices, [4.0 ** -min(self.reads[v], 3) for v in choices])
        self.reads[variable] += 1
        text = self.element(variable)
        if variable.width > width and self.chance(0.5):
            text = f"({text} >> {self.rng.randrange(variable.width - width + 1)})"
        return text if variable.width == width else f"({text} as u{width})"

    def operand(self, width, depth):
        """The second operand of something: a word, or an `int` that takes the first one's type."""
        if self.indices and self.chance(0.2):
            index = self.rng.choice(self.indices)
            if self.chance(0.5) and self.pay(limbs(width) * index.stop // 4):
                return f"{self.table(width, (index.stop,)).name}[{index.name}]"
            scale = self.rng.choice(["", f" * {self.number(min(width, 32)):#x}", " + 1"])
            return f"(({index.name}{scale}) as u{width})"
        return f"{self.number(width):#x}" if self.chance(0.2) else self.word(width, depth)

    def word(self, width, depth):
        if depth > 0:
            forms, weights = zip(*FORMS.items(), strict=True)
            for form in self.rng.choices(forms, weights, k=4):
                if text := form(self, width, depth - 1):
                    return text
        return self.leaf(width)

    def table(self, width, shape):
        def entries(shape):
            if not shape:
                return f"{self.number(width):#x}"
            return "[" + ", ".join(entries(shape[1:]) for _ in range(shape[0])) + "]"

        table = Variable(self.name("T"), width, shape)
        if len(shape) == 1 and self.chance(0.25):
            a, b = self.rng.getrandbits(width) | 1, self.rng.getrandbits(width)
            body = f"[(n * n * n + {a:#x} * n + {b:#x}) as u{width} for n in 0..{shape[0]}]"
        elif len(shape) == 1 and width == 8:
            body = f'x"{self.rng.randbytes(shape[0]).hex()}"'
        else:
            body = entries(shape)
        self.declarations.append(f"const {table.name}: {table.type} = {body}")
        return table

    def binary(self, width, depth):
        if self.pay(2 * limbs(width)):
            operator = self.rng.choice("^^^++-&|")
            return f"({self.word(width, depth)} {operator} {self.operand(width, depth)})"
        return None

    def unary(self, width, depth):
        if self.pay(limbs(width)):
            return f"({self.rng.choice('~-')}{self.word(width, depth)})"
        return None

    def product(self, width, depth):
        if self.pay(6 * limbs(width) ** 2):
            return f"({self.word(width, depth)} * {self.operand(width, depth)})"
        return None

    def shift(self, width, depth):
        if self.pay(4 * limbs(width)):
            amount = self.integer(width + 3 if self.chance(0.15) else width)
            return f"({self.word(width, depth)} {self.rng.choice(SHIFTS)} ({amount}))"
        return None

    def shift_by_data(self, width, depth):
        if self.pay(5 * limbs(width) * width.bit_length()):
            bits = self.rng.choice([width, width.bit_length(), self.rng.randint(1, 9)])
            amount = self.word(bits, min(depth, 1))
            return f"({self.word(width, depth)} {self.rng.choice(SHIFTS)} {amount})"
        return None

    def bit(self, depth):
        width = self.rng.choice(self.widths)
        if self.chance(0.3) or not self.pay(3 * limbs(width)):
            return f"{self.leaf(width)}[{self.integer(width)}]"
        operator = self.rng.choice(["==", "!=", "<", "<=", ">", ">="])
        left = self.word(width, depth)
        # Two random words are all but never equal, so compare some with a near copy.
        near = f"({left} ^ ({self.leaf(1)} as u{width}))"
        use_near = depth == 0 and self.chance(0.4)
        return f"({left} {operator} {near if use_near else self.operand(width, depth)})"

    def flag(self, width, depth):
        return f"({self.leaf(width)} ^ ({self.bit(depth)} as u{width}))"

    def select(self, width, depth):
        if self.pay(4 * limbs(width)):
            return f"({self.bit(0)} ? {self.word(width, depth)} : {self.operand(width, depth)})"
        return None

    def resize(self, width, depth):
        return f"({self.word(self.rng.choice(self.widths), depth)} as u{width})"

    def subscripts(self, variable, depth):
        """Reads an array at a data index in one dimension at least."""
        surely = self.rng.choice([d for d, n in enumerate(variable.shape) if n > 1])
        text = variable.name
        for dimension, n in enumerate(variable.shape):
            by_data = dimension == surely or (n > 1 and self.chance(0.5))
            index = self.word(n.bit_length() - 1, min(depth, 1)) if by_data else self.integer(n)
            text += f"[{index}]"
        return text

    def lookup(self, width, depth):
        known = [table for table in self.tables if table.width == width]
        if known and self.chance(0.6):
            table = self.rng.choice(known)
        else:
            size = 1 << self.rng.choice([1, 2, 3, 4, 4, 4, 5, 6, 8])
            shapes = [(size,), (size,), (size + self.rng.randint(1, 3),)]
            shapes += [(self.rng.randint(1, 4), min(size, 16)), (2, 3, min(size, 4))]
            shape = self.rng.choice(shapes)
            storage = prod(shape) * limbs(width) // 6
            if storage > self.budget:
                return None
            self.budget -= storage
            table = self.table(width, shape)
            self.tables.append(table)
        return self.subscripts(table, depth) if self.pay(6 * limbs(width)) else None

    def pick(self, width, depth):
        arrays = [v for v in self.variables if prod(v.shape) > 1]
        if arrays and self.pay(3 * (array := self.rng.choice(arrays)).limbs):
            return f"({self.subscripts(array, depth)} as u{width})"
        return None

    def regroup(self, width, depth):
        sizes = [n for n in range(1, width) if width % n == 0 and width // n <= 8]
        if not sizes or not self.pay(3 * (width // (size := self.rng.choice(sizes)) + width // 8)):
            return None
        parts = f"split{self.rng.choice(['', '_le'])}({self.word(width, depth)}, {size})"
        if self.chance(0.5):
            part = Variable(self.name("p"), size)
            with self.scope(copies=width // size):
                self.variables = [part]
                parts = f"[{self.word(size, 1)} for {part.name} in {parts}]"
        elif self.chance(0.5):
            parts = f"reverse({parts})"
        return f"join{self.rng.choice(['', '_le'])}({parts})"

    def permute_bits(self, width, depth):
        if width < 2 or not self.pay(3 * width):
            return None
        order, bit = self.name("P"), self.name("b")
        self.declarations.append(f"const {order} = {self.rng.sample(range(width), width)}")
        return f"join([{self.leaf(width)}[{bit}] for {bit} in {order}])"

    def field_product(self, width, depth):
        if not self.pay(4 * min(width, 16) * limbs(width)):
            return None
        poly = irreducible(width) if self.chance(0.7) else 1 << width | self.rng.getrandbits(width)
        factor = self.operand(width, depth) if self.chance(0.6) else min(2, (1 << width) - 1)
        return f"gfmul({self.word(width, depth)}, {factor}, {poly:#x})"

    def field_inverse(self, width, depth):
        if self.pay(40 if width <= 8 else 150 * limbs(width)):
            return f"gfinv({self.word(width, depth)}, {irreducible(width):#x})"
        return None

    def modular(self, width, depth, function=None):
        function = function or self.rng.choice(["addmod", "submod", "montmul"])
        if not self.pay(20 * limbs(width) ** 2 if function == "montmul" else 14 * limbs(width)):
            return None
        # With the top bit set, halving a word or subtracting once brings it below the modulus.
        fixed_bits = 1 << (width - 1) | (function == "montmul")
        if self.chance(0.3):
            modulus = f"({self.leaf(width)} | {fixed_bits:#x})"
        else:
            modulus = f"{self.number(width) | fixed_bits:#x}"

        def reduced():
            if self.chance(0.5):
                return f"({self.word(width, depth)} >> 1)"
            value = self.leaf(width)
            return f"({value} < {modulus} ? {value} : {value} - {modulus})"

        operands = [reduced(), self.word(width, depth) if function == "montmul" else reduced()]
        self.rng.shuffle(operands)
        return f"{function}({operands[0]}, {operands[1]}, {modulus})"

    def call_of(self, layer, depth):
        arguments = [self.word(width, depth) for width in layer.widths]
        if layer.takes_index:
            arguments.append(self.integer(8))
        if self.chance(0.3):
            rest = f"({', '.join(arguments[1:])})" if arguments[1:] else ""
            return f"({arguments[0]} |> {layer.name}{rest})"
        return f"{layer.name}({', '.join(arguments)})"

    def call(self, width, depth):
        layers = [layer for layer in self.layers if len(layer.results) == 1]
        if not layers or not self.pay((layer := self.rng.choice(layers)).cost):
            return None
        text = self.call_of(layer, min(depth, 1))
        return text if layer.results == (width,) else f"({text} as u{width})"

    def array(self, width, length, depth):
        """An expression of type `u{width}[{length}]`."""
        alike = [v.name for v in self.variables if (v.width, v.shape) == (width, (length,))]
        cost = 2 * length * limbs(width)
        if alike and self.chance(0.6):
            name = self.rng.choice(alike)
            cut = self.integer(length)
            forms = [f"reverse({name})", f"({name}[{cut}..len({name})] ++ {name}[0..{cut}])"]
            if depth > 0 and self.pay(2 * cost):
                other = self.array(width, length, depth - 1)
                forms = [
                    f"({name} {self.rng.choice('^^+-&|')} {other})",
                    f"({other} {self.rng.choice('^+')} {self.leaf(width)})",
                    f"({other} {self.rng.choice(SHIFTS)} {self.rng.randrange(width)})",
                    f"(~({other} as u{self.rng.randint(1, width)}) as u{width})",
                ]
            return self.rng.choice(forms)
        if length <= 3 and self.chance(0.5):
            return "[" + ", ".join(self.word(width, depth) for _ in range(length)) + "]"
        index = Index(self.name("j"), length, irregular=True)
        with self.scope(index, copies=length):
            return f"[{self.word(width, depth)} for {index.name} in 0..{length}]"


SHIFTS = ["<<", ">>", "<<<", ">>>", "<<<", ">>>"]

FORMS = {
    Expressions.binary: 30,
    Expressions.shift: 14,
    Expressions.call: 12,
    Expressions.lookup: 8,
    Expressions.unary: 4,
    Expressions.product: 4,
    Expressions.shift_by_data: 4,
    Expressions.select: 4,
    Expressions.resize: 4,
    Expressions.regroup: 4,
    Expressions.flag: 3,
    Expressions.pick: 3,
    Expressions.modular: 3,
    Expressions.permute_bits: 2,
    Expressions.field_product: 2,
    Expressions.field_inverse: 1,
}
