"""The form that every image has: whatever can be judged without following its commands."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from dfc.backends.lpsp.machine import isa
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.image import Field, Image
from dfc.backends.lpsp.machine.isa import Call, Code, Command, Loop, Unit
from dfc.backends.lpsp.machine.store import lay_out, mention
from dfc.plugin import Port


def form_faults(image: Image) -> Iterator[str]:
    """Each reason why the image cannot be encoded, loaded or served by the host."""
    if fault := _control_fault(image):
        yield fault
        return
    machine, words = image.machine, lay_out(image.routines)
    if len(words) > machine.store_words:
        yield f"the code takes {len(words)} words, but the store has {machine.store_words}"
    for address, word in enumerate(words):
        if isinstance(word, Command) and (fault := command_fault(word, machine)):
            yield f"{mention(words, address)}: {fault}"
    yield from _constant_faults("block memory", image.memory, machine.memory_words, isa.WORD_BITS)
    yield from _constant_faults("S-box store", image.sbox, machine.sbox_entries, isa.SBOX_BITS)
    yield from _field_faults(image.inputs, image.signature.inputs, machine)
    yield from _field_faults(image.result, (image.signature.result,), machine)
    once = {port.name: port.once for port in image.signature.inputs}
    if len(once) < len(image.signature.inputs):
        yield "two inputs have the same name"
    writes = Counter((once.get(field.name), field.address) for field in image.inputs)
    for (_, address), count in writes.items():
        if count > 1:
            yield f"the host writes one input over another input, at address {address}"


def command_fault(command: Command, machine: Machine) -> str | None:
    unit = command.unit
    if command.size not in unit.sizes:
        return f"{unit.name} has the sizes {', '.join(map(str, unit.sizes))}, not {command.size}"
    if len(command.destinations) > isa.MAX_DESTINATIONS:
        return f"a command has at most {isa.MAX_DESTINATIONS} destinations"
    for tag in (command.tag, *(to.tag for to in command.destinations)):
        if not 0 <= tag < machine.entries:
            return f"buffer overrun: tag {tag} is past the {machine.entries} entries of a buffer"
    for to in command.destinations:
        if not 0 <= to.slot < to.unit.operands:
            return (
                f"{to.unit.name} has {to.unit.operands} operands, and so no operand {to.slot + 1}"
            )
    if command.immediate is None:
        return "PUSHIMM needs an immediate" if unit is Unit.PUSHIMM else None
    bits = isa.WORD_BITS if unit is Unit.PUSHIMM else isa.IMMEDIATE_BITS
    if not 0 <= command.immediate < 1 << bits:
        return f"the immediate of {unit.name} has {bits} bits"
    return None


def _control_fault(image: Image) -> str | None:
    limit = image.machine.nesting
    depths: dict[int, int] = {}

    def depth_of(code: Code, around: int) -> int:
        if around > limit:
            raise ValueError(f"loops and calls nest more than {limit} deep, or a call is recursive")
        deepest = 0
        for item in code:
            if isinstance(item, Loop):
                if not item.body or not 1 <= item.count <= isa.MAX_COUNT:
                    raise ValueError(f"a loop needs a body, and from 1 to {isa.MAX_COUNT} turns")
                deepest = max(deepest, 1 + depth_of(item.body, around + 1))
            elif isinstance(item, Call):
                index = item.subroutine
                if not 0 <= index < len(image.subroutines) or not image.subroutines[index]:
                    raise ValueError(f"subroutine {index} is called, but is missing or empty")
                if index not in depths:
                    depths[index] = depth_of(image.subroutines[index], around + 1)
                deepest = max(deepest, 1 + depths[index])
        if around + deepest > limit:
            raise ValueError(f"loops and calls nest more than {limit} deep")
        return deepest

    try:
        for code in image.routines:
            depth_of(code, 0)
    except ValueError as error:
        return str(error)
    return None


def _constant_faults(name: str, cells: Mapping[int, int], size: int, bits: int) -> Iterator[str]:
    for address, value in cells.items():
        if not 0 <= address < size:
            yield f"a constant is at address {address}, but the {name} has {size} places"
        elif not 0 <= value < 1 << bits:
            yield f"the constant at address {address} of the {name} does not fit {bits} bits"


def _field_faults(
    fields: Sequence[Field], ports: Sequence[Port], machine: Machine
) -> Iterator[str]:
    by_name = {port.name: port for port in ports}
    ends: dict[str, int] = {}
    for field in sorted(fields, key=lambda field: field.bit):
        port = by_name.get(field.name)
        where = f"the word for bit {field.bit} of {field.name}"
        if port is None:
            yield f"the host transfers {field.name!r}, which the signature does not have there"
        elif not 1 <= field.width <= isa.WORD_BITS:
            yield f"{where} must hold from 1 to {isa.WORD_BITS} bits"
        elif not 0 <= field.bit <= port.count * port.stride - field.width:
            yield f"{where} lies outside that value"
        elif field.bit < ends.get(field.name, 0):
            yield f"{where} overlaps another"
        elif not 0 <= field.address < machine.memory_words:
            yield f"{where} is at {field.address}, past the {machine.memory_words} of the memory"
        else:
            ends[field.name] = field.bit + field.width
