"""One block of C as a graph of expressions. Printing drops what nothing needs, and folds a value
with one use into that use."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto

from dfc.backends.cpu.program import LIMB

ALL = (1 << LIMB) - 1

_LONGEST = 72  # characters in an expression that is put together
_ASSOCIATIVE = ("^", "|", "&", "+")


class Role(Enum):
    VALUE = auto()  # an expression of the type uint32_t
    NAME = auto()  # an expression that is spelled out at every use: a number, an element, a pointer
    ARRAY = auto()  # lines that declare and fill the array `{it}`, which then never changes
    EFFECT = auto()  # lines that store something


@dataclass(eq=False, slots=True)
class Node:
    index: int
    role: Role
    form: str  # for `str.format`, with the args by position
    args: tuple["Node", ...]
    operator: str  # the form's outermost, if it needs parentheses
    ones: int  # the bits that can be set
    fleeting: bool  # whether it reads what an effect may change
    cost: int  # in operations
    layer: str
    number: int | None = None


def literal(number: int) -> str:
    return f"{number}u" if number < 10 else f"{number:#x}u"


class Body:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.layer = ""
        self._known: dict[tuple[str, tuple[Node, ...]], Node] = {}

    def add(
        self,
        role: Role,
        form: str,
        *args: Node,
        operator: str = "",
        ones: int = ALL,
        fleeting: bool = False,
        cost: int = 1,
    ) -> Node:
        is_pure = not fleeting and role is not Role.EFFECT
        if is_pure and (form, args) in self._known:
            return self._known[form, args]
        cost *= role is not Role.NAME
        node = Node(len(self.nodes), role, form, args, operator, ones, fleeting, cost, self.layer)
        self.nodes.append(node)
        if is_pure:
            self._known[form, args] = node
        return node

    def number(self, number: int) -> Node:
        node = self.add(Role.NAME, literal(number), ones=number)
        node.number = number
        return node

    def infix(self, a: Node, operator: str, b: Node, ones: int = ALL) -> Node:
        return self.add(Role.VALUE, f"{{0}} {operator} {{1}}", a, b, operator=operator, ones=ones)

    def shift(self, node: Node, distance: int) -> Node:
        """To the left, if the distance is above 0."""
        if not distance:
            return node
        operator = "<<" if distance > 0 else ">>"
        ones = node.ones << distance & ALL if distance > 0 else node.ones >> -distance
        form = f"{{0}} {operator} {abs(distance)}"
        return self.add(Role.VALUE, form, node, operator=operator, ones=ones)

    def masked(self, node: Node, mask: int) -> Node:
        if not node.ones & ~mask:
            return node
        return self.infix(node, "&", self.number(mask), node.ones & mask)

    def call(self, function: str, *args: Node | int, ones: int = ALL, cost: int = 2) -> Node:
        form, nodes = call_form(function, args)
        return self.add(Role.VALUE, form, *nodes, ones=ones, cost=cost)

    def effect(self, form: str, *args: Node, cost: int = 1) -> None:
        self.add(Role.EFFECT, form, *args, cost=cost)

    def live(self) -> list[Node]:
        wanted = {node for node in self.nodes if node.role is Role.EFFECT}
        for node in reversed(self.nodes):
            if node in wanted:
                wanted.update(node.args)
        return [node for node in self.nodes if node in wanted]

    def lines(self) -> list[str]:
        return _Printer(self.live()).lines()


def call_form(function: str, args: "tuple[Node | int | str, ...]") -> tuple[str, list[Node]]:
    nodes: list[Node] = []
    texts = []
    for arg in args:
        texts.append(f"{{{len(nodes)}}}" if isinstance(arg, Node) else str(arg))
        if isinstance(arg, Node):
            nodes.append(arg)
    return f"{function}({', '.join(texts)})", nodes


class _Printer:
    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        self._folded: set[Node] = set()
        self._names: dict[Node, str] = {}
        uses = Counter(arg for node in nodes for arg in node.args)
        lengths: dict[Node, int] = {}
        # For each value that reads what may change, how many effects came before the read.
        read_after: dict[Node, int] = {}
        effects = 0
        for node in nodes:
            length = len(node.form)
            if node.fleeting:
                read_after[node] = effects
            for arg in node.args:
                is_single = arg.role is Role.VALUE and uses[arg] == 1 and node.role is not Role.NAME
                fits = is_single and length + lengths[arg] <= _LONGEST
                if arg.role is Role.NAME or (fits and read_after.get(arg, effects) == effects):
                    self._folded.add(arg)
                    length += lengths[arg] - 2
                    if arg in read_after:
                        read_after[node] = effects
            lengths[node] = length
            effects += node.role is Role.EFFECT

    def lines(self) -> list[str]:
        lines, layer = [], ""
        for node in self._nodes:
            if node in self._folded:
                continue
            if node.layer not in ("", layer):
                layer = node.layer
                lines.append(f"/* {layer} */")
            if node.role is not Role.EFFECT:
                self._names[node] = f"t{len(self._names)}"
            text = self._text(node)
            if node.role is Role.VALUE:
                text = f"const uint32_t {self._names[node]} = {text};"
            lines += text.split("\n")
        return lines

    def _text(self, node: Node) -> str:
        operands = []
        for place, arg in enumerate(node.args):
            if arg not in self._folded:
                operands.append(self._names[arg])
                continue
            chains = arg.operator == node.operator and arg.operator in _ASSOCIATIVE
            is_bare = not arg.operator or chains or _is_enclosed(node.form, place)
            operands.append(self._text(arg) if is_bare else f"({self._text(arg)})")
        return node.form.format(*operands, it=self._names.get(node))


def _is_enclosed(form: str, place: int) -> bool:
    """Whether an operand stands alone between brackets or commas, or after `=`."""
    before, _, after = form.partition(f"{{{place}}}")
    return before.rstrip()[-1:] in tuple("([{,=") and after.lstrip()[:1] in tuple(")]},;")
