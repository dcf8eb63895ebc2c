"""Lowers a routine on words of any width to atoms on 18-bit limbs."""

from dataclasses import replace

from dfc.backends.ga144.mapper.atoms import Atom, AtomProgram, Field, Role
from dfc.backends.ga144.mapper.lower import snippets
from dfc.backends.ga144.mapper.lower.blocks import BlockLowering
from dfc.backends.ga144.mapper.lower.foresight import Grain, arrivals
from dfc.backends.ga144.mapper.lower.limbs import Limbs
from dfc.backends.ga144.mapper.lower.peephole import drop_dead_atoms, fuse
from dfc.backends.ga144.mapper.lower.tables import Memories
from dfc.backends.ga144.mapper.lower.words import Words
from dfc.compiler.errors import Span
from dfc.compiler.ir.loop_tree import leaves, substituted
from dfc.compiler.ir.routine import Routine


def lower(routine: Routine, compact: bool, grain: Grain | None, span: Span) -> AtomProgram:
    """`compact` prefers smaller code to faster."""
    limbs = Limbs(compact, routine.masked, span)
    limbs.layer = routine.signature.name
    limbs.start_block()  # block 1 is kept for `_start_signal`
    words = Words(limbs)
    memories = Memories(words, routine)
    for number, ready in enumerate(arrivals(routine)):
        BlockLowering(words, memories, routine, number, grain, ready).run()
    atoms = fuse(drop_dead_atoms(limbs.atoms))
    block_part = substituted(routine.block, lambda number: [number + 2])
    fed = {atom.block for atom in atoms if atom.role is Role.INPUT}
    if fed.isdisjoint(leaves(block_part)):
        atoms = _start_signal(limbs, routine) + atoms
        block_part = (1, *block_part)

    numbers = {old: new for new, old in enumerate(dict.fromkeys(a.block for a in atoms), 1)}

    def renumbered(old: int) -> list[int]:
        return [numbers[old]] if old in numbers else []

    return AtomProgram(
        routine.signature,
        tuple(replace(atom, block=numbers[atom.block]) for atom in atoms),
        session=substituted(routine.session, lambda number: renumbered(number + 2)),
        block=substituted(block_part, renumbered),
    )


def _start_signal(limbs: Limbs, routine: Routine) -> list[Atom]:
    """A block whose result ignores its inputs still has to wait until it is asked for."""
    ports = [port for port in routine.signature.inputs if not port.once and port.count]
    limbs.block, limbs.atoms = 1, []
    for port in ports[:1]:
        word = limbs.emit(Role.INPUT, Field(((port.name, 0),), 1), (), 1)
        limbs.emit(Role.COMPUTE, snippets.DISCARD, word)
    return limbs.atoms
