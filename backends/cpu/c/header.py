"""The interface: a context, and functions on byte buffers."""

from collections.abc import Iterable
from textwrap import wrap

from dfc.backends.cpu.c.names import Buffer, Names, indented, plain, size_of
from dfc.backends.cpu.c.storage import Storage
from dfc.backends.cpu.program import CpuProgram
from dfc.plugin import Port

CACHES = (
    "It reads tables or arrays at indices that depend on data, so on a processor with a data cache "
    "its timing can give secrets away."
)
_WIDTH = 100


def comment(*paragraphs: str) -> list[str]:
    """The paragraphs hold no text of the user's that has not been through `plain`."""
    lines = [line for each in paragraphs for line in ("", *wrap(each, _WIDTH - 6))][1:]
    lines = [f"{'   ' if n else '/* '}{line}".rstrip() for n, line in enumerate(lines)]
    return [*lines[:-1], f"{lines[-1]} */"]


def title(program: CpuProgram) -> str:
    return f"The cipher `{plain(program.signature.name)}`, compiled by dfc. Edits will be lost."


def prototype(program: CpuProgram, names: Names, *, once: bool) -> list[str]:
    is_const = not once and not program.has_state
    parameters = [f"{'const ' * is_const}{names.context} *context"]
    parameters += (f"const {_array(each)}" for each in names.inputs_of(once=once).values())
    if not once:
        parameters.append(_array(names.result))
    start = f"void {names.prefix}_{'session' if once else 'block'}("
    if len(line := f"{start}{', '.join(parameters)})") < _WIDTH:
        return [line]
    return [start, *indented(f"{each}," for each in parameters[:-1]), f"    {parameters[-1]})"]


def _array(buffer: Buffer) -> str:
    if not size_of(buffer.port):
        return f"uint8_t *{buffer.parameter}"
    return f"uint8_t {buffer.parameter}[{buffer.macro}]"


def _type(port: Port) -> str:
    return f"u{port.width}" + "".join(f"[{length}]" for length in port.shape)


def _declared(lines: list[str]) -> Iterable[str]:
    return [*lines[:-1], f"{lines[-1]};", ""]


def header(program: CpuProgram, names: Names, storage: Storage) -> str:
    guard = f"DFC_{names.prefix.upper()}_H"
    blocks = (
        "Each call changes the context, which holds the cipher's state."
        if program.has_state
        else "Threads may share the context."
    )
    lines = [
        *comment(
            title(program),
            "A buffer holds its words in order, each big-endian in whole bytes. The code allocates "
            f"nothing, and no branch depends on data. {CACHES * program.indexed}",
            "It does not check the source's `require` lines.",
        ),
        f"#ifndef {guard}",
        f"#define {guard}",
        "",
        "#include <stdint.h>",
        "",
        *("#ifdef __cplusplus", 'extern "C" {', "#endif", ""),
        *(
            f"#define {each.macro} {size_of(each.port)} /* {_type(each.port)} */"
            for each in (*names.inputs.values(), names.result)
        ),
        "",
        *comment("What a session leaves for its blocks. It is as secret as a key."),
        "typedef struct {",
        *indented(storage.members(storage.context) or ["uint32_t unused;"]),
        f"}} {names.context};",
        "",
        *comment("Starts a session. Call it before the first block, and again for a new key."),
        *_declared(prototype(program, names, once=True)),
        *comment(f"Computes one block. The result may overlap an input. {blocks}"),
        *_declared(prototype(program, names, once=False)),
        *comment("Clears the context. Copies that the compiler made on the stack remain."),
        *_declared([f"void {names.prefix}_wipe({names.context} *context)"]),
        *("#ifdef __cplusplus", "}", "#endif", ""),
        "#endif",
    ]
    return "\n".join(lines) + "\n"
