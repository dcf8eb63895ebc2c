"""Puts scheduled segments together. One that appears in several places becomes a subroutine."""

from collections.abc import Mapping, Sequence

from dfc.backends.lpsp.codegen.program import (
    Flow,
    Place,
    Segment,
    SelectedProgram,
    appearances,
    too_long,
)
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.image import Field, Image
from dfc.backends.lpsp.machine.isa import Call, Code, Command, Loop, Unit, stored_words
from dfc.compiler.ir.graph import Signature


def link(
    program: SelectedProgram,
    code: Mapping[Segment, Sequence[Command]],
    signature: Signature,
    machine: Machine,
) -> Image:
    places = appearances((*program.session, *program.block))
    called = [segment for segment in code if places[segment] > 1 and code[segment]]
    calls = {
        segment: Call(number) for number, segment in enumerate(called if machine.nesting else ())
    }

    def linked(flow: Flow) -> Code:
        items: list[Command | Loop | Call] = []
        for item in flow:
            if isinstance(item, Segment):
                items += [calls[item]] if item in calls else code[item]
            elif body := linked(item.body):
                items += [Loop(item.times, body)] if item.times > 1 else body
        return tuple(items)

    contents = program.storage.contents
    image = Image(
        machine,
        signature,
        linked(program.session),
        linked(program.block),
        subroutines=tuple(tuple(code[segment]) for segment in calls),
        memory=dict(sorted(contents[Unit.READREG].items())),
        sbox=dict(sorted(contents[Unit.READSBOX].items())),
        inputs=_fields(program.inputs),
        result=_fields(program.result),
    )
    if sum(map(stored_words, image.routines)) > machine.store_words:
        raise too_long(machine)
    return image


def _fields(places: Sequence[Place]) -> tuple[Field, ...]:
    return tuple(Field(name, bit, width, cell.address) for name, bit, width, cell in places)
