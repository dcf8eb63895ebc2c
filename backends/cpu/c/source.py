"""Puts a program's C together: tables, the runtime that it calls, and its functions.

A block that the loops name once is written in its place, and any other becomes a function.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from dfc.backends.cpu.c.blocks import Setting, circuit_name, lower_block
from dfc.backends.cpu.c.header import comment, header, prototype, title
from dfc.backends.cpu.c.names import Names, indented, size_of
from dfc.backends.cpu.c.storage import Storage, changed_by
from dfc.backends.cpu.c.tables import Tables, declaration, entry_bytes
from dfc.backends.cpu.hardware.encoding import assembly
from dfc.backends.cpu.program import CpuProgram, limbs_in
from dfc.plugin import Access, LoopTree, Repeat, leaves, runs

# An optimiser inlines a function by its size alone, however many calls there are.
_MOST_INLINED_LINES = 2000
_NO_INLINE = ("#ifdef __GNUC__", "__attribute__((noinline))", "#endif")


@dataclass(frozen=True, slots=True)
class Code:
    program: CpuProgram
    names: Names
    header: str
    definitions: str
    table_bytes: int
    context_bytes: int

    def source(self, header_name: str | None = None) -> str:
        """With no name for the header, or one that `#include` cannot take, it holds the header."""
        if header_name and re.fullmatch(r"[\w+,=@. -]+", header_name, re.ASCII):
            start = "\n".join([*comment(title(self.program)), f'#include "{header_name}"', ""])
        else:
            start = self.header
        return f"{start}\n#include <stddef.h>\n\n{self.definitions}"


def code_of(program: CpuProgram) -> Code:
    return _Writer(program).code()


def operations_in_block(program: CpuProgram) -> int:
    setting = _setting(program)
    return sum(
        times * node.cost
        for number, times in runs(program.block).items()
        for node in lower_block(setting, number, is_inline=True).live()
    )


def _setting(program: CpuProgram) -> Setting:
    # The result may overlap an input, so it is written in place only when all inputs are read.
    senders = {
        number: times
        for number, times in runs(program.session + program.block).items()
        if any(step.kind is Access.SEND for step in program.blocks[number])
    }
    is_last = senders in ({}, dict.fromkeys(program.block[-1:], 1))
    result = "result" if is_last else "w->out"
    return Setting(program, Names(program), Storage(program), Tables(), result)


class _Writer:
    def __init__(self, program: CpuProgram) -> None:
        self._program = program
        self._setting = _setting(program)
        self._names, self._storage = self._setting.names, self._setting.storage
        self._named = named = Counter(leaves(program.session + program.block))
        self._lines = {
            number: lower_block(self._setting, number, is_inline=count == 1).lines()
            for number, count in sorted(named.items())
        }
        self._calls = {
            n: self._arguments(n) for n in self._lines if named[n] > 1 and self._lines[n]
        }
        self._counters = [n for n, lines in self._lines.items() if f"w->run{n}++;" in lines]
        self._has_pointers = any("w->in[" in line for each in self._lines.values() for line in each)

    def code(self) -> Code:
        program, names = self._program, self._names
        functions = [
            *map(self._part, self._calls),
            self._function(once=True),
            self._function(once=False),
            _braced(
                [f"void {names.prefix}_wipe({names.context} *context)"],
                ["wipe(context, sizeof *context);"],
            ),
        ]
        text = "\n\n".join(functions)
        tables = self._setting.tables.used_by(text)
        widest = max((limbs_in(s.width) for block in program.blocks for s in block), default=1)
        paragraphs = [
            *(declaration(*table) for table in tables.items()),
            *_runtime(text, widest),
            *self._hardware(text),
            *([self._work()] if "struct work" in text else []),
            text,
        ]
        return Code(
            program,
            names,
            header(program, names, self._storage),
            "\n\n".join(paragraphs) + "\n",
            sum(len(table) * entry_bytes(max(table)) for table in tables.values()),
            self._storage.context_bytes,
        )

    def _arguments(self, number: int) -> list[str]:
        return [name for name in ("context", "w") if _uses(name, self._lines[number])]

    def _part(self, number: int) -> str:
        changed = changed_by(self._program.blocks[number]) - set(self._storage.work)
        is_const = not changed and number in leaves(self._program.block)
        types = {"context": f"{'const ' * is_const}{self._names.context}", "w": "struct work"}
        parameters = ", ".join(f"{types[name]} *{name}" for name in self._calls[number])
        lines = self._lines[number]
        stays = (self._named[number] - 1) * len(lines) > _MOST_INLINED_LINES
        return _braced([*_NO_INLINE * stays, f"static void part{number}({parameters})"], lines)

    def _items(self, items: LoopTree[int], depth: int) -> list[str]:
        lines: list[str] = []
        for item in items:
            if isinstance(item, Repeat):
                if body := self._items(item.body, depth + 1):
                    turn = f"turn{depth or ''}"
                    lines.append(f"for (uint32_t {turn} = 0; {turn} < {item.times}; {turn}++) {{")
                    lines += [*indented(body), "}"]
            elif item in self._calls:
                lines.append(f"part{item}({', '.join(self._calls[item])});")
            elif len(items) > 1 and self._lines[item]:
                lines += ["{", *indented(self._lines[item]), "}"]
            else:
                lines += self._lines[item]
        return lines

    def _function(self, *, once: bool) -> str:
        storage, inputs = self._storage, self._names.inputs_of(once=once)
        before: list[str] = []
        after: list[str] = []
        if self._has_pointers:
            before += (f"w->in[{number}] = {each.parameter};" for number, each in inputs.items())
        if once:
            if set(storage.context) - {"kept"}:
                before.append("wipe(context, sizeof *context);")
            after += self._copies("context", "w")
        else:
            counts = runs(self._program.session)
            before += (f"w->run{n} = {counts[n]};" for n in self._counters if counts[n])
            before += self._copies("w", "context")
            if self._setting.result != "result":
                after.append("for (size_t i = 0; i < sizeof w->out; i++) result[i] = w->out[i];")
        order = self._program.session if once else self._program.block
        body = [*before, *self._items(order, 0), *after]
        if _uses("w", body):
            body.insert(0, "struct work work = {0}, *const w = &work;")
        parameters = ["context", *(each.parameter for each in inputs.values())]
        unused = [name for name in parameters + ["result"] * (not once) if not _uses(name, body)]
        body = [*(f"(void){name};" for name in unused), *body]
        return _braced(prototype(self._program, self._names, once=once), body)

    def _copies(self, to: str, source: str) -> Iterable[str]:
        for cell in self._storage.copied:
            if self._storage.is_scalar(cell):
                yield f"{to}->{cell} = {source}->{cell};"
            else:
                yield f"copy({to}->{cell}, {source}->{cell}, {self._storage.work[cell]});"

    def _work(self) -> str:
        members = self._storage.members(self._storage.work)
        members += (f"uint32_t run{number};" for number in self._counters)
        if self._has_pointers:
            members.append(f"const uint8_t *in[{len(self._program.signature.inputs)}];")
        if self._setting.result != "result":
            members.append(f"uint8_t out[{size_of(self._names.result.port)}];")
        about = comment("What passes from turn to turn of the loops.")
        return "\n".join([*about, "struct work {", *indented(members), "};"])

    def _hardware(self, text: str) -> Iterable[str]:
        for number, circuit in enumerate(self._program.circuits):
            name, insn = circuit_name(number, circuit), assembly(number, circuit.is_instruction)
            if f"{name}(" not in text:
                continue
            if circuit.is_instruction:
                yield _braced(
                    [f"static uint32_t {name}(uint32_t a, uint32_t b)"],
                    [
                        "uint32_t r;",
                        f'__asm__("{insn}, %0, %z1, %z2" : "=r"(r) : "rJ"(a), "rJ"(b));',
                        "return r;",
                    ],
                )
            else:
                yield _braced(
                    [f"static void {name}(uint32_t *results, const uint32_t *operands)"],
                    [
                        f'__asm__ volatile("{insn}, x0, %0, %1"',
                        '                 : : "r"(operands), "r"(results) : "memory");',
                    ],
                )


def _uses(name: str, lines: Iterable[str]) -> bool:
    pattern = re.compile(rf"\b{name}\b")
    return any(pattern.search(line) for line in lines if not line.lstrip().startswith("/*"))


def _braced(head: Iterable[str], body: Iterable[str]) -> str:
    return "\n".join([*head, "{", *indented(body), "}"])


@cache
def _runtime_functions() -> dict[str, str]:
    paragraphs = (
        files("dfc.backends.cpu.c").joinpath("runtime.c").read_text("utf-8").strip().split("\n\n")
    )
    return {re.findall(r"static \w+ (\w+)\(", text)[0]: text for text in paragraphs[1:]}


def _runtime(code: str, widest: int) -> list[str]:
    called = set(re.findall(r"(\w+)\(", code))
    wanted: list[str] = []
    for name, text in reversed(_runtime_functions().items()):
        if name in called:
            wanted.insert(0, text)
            called.update(re.findall(r"(\w+)\(", text))
    if any("WIDEST" in text for text in wanted):
        wanted.insert(0, f"#define WIDEST {widest} /* limbs of 32 bits */")
    return wanted
