"""Reads a listing. docs/lpsp.md gives its form."""

import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

from dfc.backends.lpsp.machine.description_file import bundled_machine, parse_machine
from dfc.backends.lpsp.machine.image import Field, Image
from dfc.backends.lpsp.machine.image_file import FAMILY, FORMAT, unpacked
from dfc.backends.lpsp.machine.isa import WORD_BITS, Call, Code, Command, Destination, Loop, Unit
from dfc.backends.lpsp.machine.listing import checksum, statement
from dfc.backends.lpsp.machine.rules import command_fault, form_faults
from dfc.backends.lpsp.machine.store import MAX_LOOP_DEPTH
from dfc.plugin import ImageError, Port, Signature, Span, UsageError, read_signature, signature_json

_NUMBER = r"([0-9]{1,10})"
_TYPE = rf"u{_NUMBER}((?:\[[0-9]{{1,10}}\]){{0,64}})"
_FIELD = rf"(\S+) {_NUMBER}\.\.{_NUMBER} at {_NUMBER}"
_CONSTANTS = rf"{_NUMBER}:((?: [0-9a-fA-F]{{1,8}})+)"

# By its first word: the pattern of the rest of a line, and an example.
_LINES = {
    "cipher": (r"(\S+)", "encrypt"),
    "once": (rf"(\S+) {_TYPE}", "key u8[16]"),
    "input": (rf"(\S+) {_TYPE}", "block u8[16]"),
    "result": (_TYPE, "u8[16]"),
    "bound": (r"([0-9]{1,20}(?:\.[0-9]+)?)", "1250.5"),
    "source": (r"(.+)", '{"file":"a.df"}'),
    "machine": ("", ""),
    "write": (_FIELD, "key 0..32 at 4"),
    "read": (_FIELD, "result 0..32 at 8"),
    "memory": (_CONSTANTS, "16: 9e3779b9 00000001"),
    "sbox": (_CONSTANTS, "0: 0c 05 06 0b"),
    "session": ("", ""),
    "block": ("", ""),
    "subroutine": (_NUMBER, "0"),
    "loop": (_NUMBER, "10"),
    "call": (_NUMBER, "0"),
    "end": ("", ""),
}
_ONLY_ONCE = ("cipher", "result", "bound", "source", "machine", "session", "block")
_CHECKSUM = re.compile(r"\s*;\s*checksum\s+([0-9a-f]{8}):")
_COMMAND = re.compile(
    rf"(\w+)\.{_NUMBER}(?: u{_NUMBER})?(?: #(0x[0-9a-fA-F]{{1,16}}|[0-9]{{1,20}}))?"
    rf"(?: ?-> ?([^@]+))?(?: @(\S*):{_NUMBER})?"
)


def assemble(text: str, file_name: str = "listing") -> Image:
    """Raises `ImageError`. Only the image's form is judged: `check` follows its commands."""
    return _Assembler(text, file_name).image()


class _Assembler:
    def __init__(self, text: str, file_name: str) -> None:
        self.file_name = file_name
        self.lines = text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
        self.number = 0  # of the line last read
        self.machine = bundled_machine()
        self.name = "cipher"
        self.bound = 0.0
        self.source: dict[str, object] = {}
        self.ports: list[Port] = []
        self.result: Port | None = None
        self.fields: dict[str, list[Field]] = {"write": [], "read": []}
        self.cells: dict[str, dict[int, int]] = {"memory": {}, "sbox": {}}
        self.programs: dict[str, Code] = {}
        self.subroutines: list[Code] = []

    def image(self) -> Image:
        self.format()
        seen = set()
        for line in self.statements():
            word, parts = self.parts(line)
            if word in seen and word in _ONLY_ONCE:
                raise self.error(f"`{word}` may appear only once")
            seen.add(word)
            self.declaration(word, parts)
        if self.result is None or "block" not in self.programs:
            raise self.error(f"the listing ends with no `{'block' if self.result else 'result'}`")
        try:
            signature = Signature(self.name, tuple(self.ports), self.result)
            signature = read_signature(signature_json(signature))
        except ValueError as error:
            raise ImageError(f"{self.file_name}: {error}") from None
        image = Image(
            self.machine,
            signature,
            self.programs.get("session", ()),
            self.programs["block"],
            tuple(self.subroutines),
            self.cells["memory"],
            self.cells["sbox"],
            tuple(self.fields["write"]),
            tuple(self.fields["read"]),
            self.bound,
            self.source,
        )
        if fault := next(form_faults(image), None):
            raise ImageError(f"{self.file_name}: {fault}")
        self.refuse_if_changed()
        return image

    def refuse_if_changed(self) -> None:
        actual = checksum(self.lines)
        for number, line in enumerate(self.lines, 1):
            if (stated := _CHECKSUM.match(line)) and stated[1] != actual:
                raise ImageError(
                    "the listing is damaged or was edited: it does not match this checksum",
                    span=Span(self.file_name, number, 1),
                    hint="compile it again. To assemble an edit, delete that line",
                )

    def statements(self) -> Iterator[str]:
        """The lines yet to be read, without comments, and with single spaces."""
        while self.number < len(self.lines):
            self.number += 1
            if line := statement(self.lines[self.number - 1]):
                if not line.isprintable():
                    raise self.error("this line holds a character that cannot be printed")
                yield line

    def error(self, message: str, hint: str | None = None) -> ImageError:
        text = "".join(c if c.isprintable() else " " for c in self.lines[self.number - 1][:200])
        code = text.partition(";")[0]
        column = len(code) - len(code.lstrip()) + 1
        span = Span(self.file_name, self.number, column, len(code.strip()), text)
        return ImageError(message, span=span, hint=hint)

    def format(self) -> None:
        line = next(self.statements(), "")
        if line == f"format {FORMAT}":
            return
        if re.fullmatch(rf"format {FAMILY}/([2-9]|[1-9][0-9]+)", line):
            raise self.error(f"this format is newer than {FORMAT}", "upgrade dfc")
        raise self.error("this is not an LPSP listing", f"one begins with `format {FORMAT}`")

    def parts(self, line: str) -> tuple[str, tuple[str, ...]]:
        word, _, rest = line.partition(" ")
        if word not in _LINES:
            hint = "commands go between `block` and `end`" if "." in word else None
            raise self.error(f"`{word[:40]}` begins no line of a listing", hint)
        pattern, example = _LINES[word]
        if not (found := re.fullmatch(pattern, rest)):
            raise self.error(f"cannot read this `{word}`", f"write it as: {word} {example}".strip())
        return word, found.groups()

    def declaration(self, word: str, parts: tuple[str, ...]) -> None:
        match word:
            case "cipher":
                self.name = unquote(parts[0])
            case "bound":
                self.bound = float(parts[0])
            case "source":
                try:
                    self.source = unpacked(json.loads(parts[0]))
                except (RecursionError, ValueError):
                    raise self.error("this `source` is damaged", "compile it again") from None
            case "once" | "input":
                self.ports.append(_port(unquote(parts[0]), *parts[1:], once=word == "once"))
            case "result":
                self.result = _port("result", *parts, once=False)
            case "machine":
                self.description()
            case "write" | "read":
                low, high, address = map(int, parts[1:])
                self.fields[word].append(Field(unquote(parts[0]), low, high - low, address))
            case "memory" | "sbox":
                for address, value in enumerate(parts[1].split(), int(parts[0])):
                    if address in self.cells[word]:
                        raise self.error(f"address {address} is preloaded twice")
                    self.cells[word][address] = int(value, 16)
            case "session" | "block":
                self.programs[word] = self.body(depth=0)
            case "subroutine":
                if int(parts[0]) != len(self.subroutines):
                    raise self.error(f"the next subroutine must be number {len(self.subroutines)}")
                self.subroutines.append(self.body(depth=0))
            case _:
                raise self.error(f"`{word}` belongs in a session, a block or a subroutine")

    def description(self) -> None:
        if self.programs or self.subroutines:
            raise self.error("`machine` must come before the code")
        start = self.number
        # The lines between are TOML, to which a semicolon is no comment.
        if not any(line == "end" for line in self.statements()):
            self.number = start
            raise self.error("this has no `end`")
        try:
            text = "\n" * start + "\n".join(self.lines[start : self.number - 1])
            self.machine = parse_machine(text, self.file_name)
        except UsageError as error:
            raise ImageError(error.message, span=error.span, hint=error.hint) from None

    def body(self, depth: int) -> Code:
        start = self.number
        if depth > MAX_LOOP_DEPTH:
            raise self.error("loops nest too deeply")
        items: list[Command | Loop | Call] = []
        for line in self.statements():
            if line.partition(" ")[0] not in _LINES:
                items.append(self.command(line))
                continue
            match self.parts(line):
                case "end", _:
                    return tuple(items)
                case "loop", (count,):
                    items.append(Loop(int(count), self.body(depth + 1)))
                case "call", (index,):
                    items.append(Call(int(index)))
                case _:
                    break
        self.number = start
        raise self.error("this has no `end`")

    def command(self, line: str) -> Command:
        if not (found := _COMMAND.fullmatch(line)):
            raise self.error("cannot read this command", "one is: ADD.3 u8 #1 -> XOR2.0.a, OR.1.b")
        unit, tag, size, immediate, targets, layer, source_line = found.groups()
        command = Command(
            self.unit(unit),
            int(tag),
            int(size or WORD_BITS),
            tuple(map(self.destination, targets.split(","))) if targets else (),
            int(immediate, 16 if "x" in immediate else 10) if immediate else None,
            "".join(filter(str.isprintable, unquote(layer or ""))),
            int(source_line or 0),
        )
        if fault := command_fault(command, self.machine):
            raise self.error(fault)
        return command

    def destination(self, text: str) -> Destination:
        if not (found := re.fullmatch(rf" ?(\w+)\.{_NUMBER}\.([abc]) ?", text)):
            raise self.error(
                f"`{text.strip()[:40]}` is no destination",
                "one is a unit, a tag and an operand a, b or c: XOR2.0.a",
            )
        return Destination(self.unit(found[1]), int(found[2]), "abc".index(found[3]))

    def unit(self, name: str) -> Unit:
        if name not in Unit.__members__:
            raise self.error(f"there is no unit {name[:40]}", f"use {', '.join(Unit.__members__)}")
        return Unit[name]


def _port(name: str, *type_parts: str, once: bool) -> Port:
    width, shape = type_parts
    return Port(name, int(width), tuple(map(int, re.findall("[0-9]+", shape))), once)
