"""Removes the atoms that nothing needs, and fuses those that belong on one node anyway."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from dfc.backends.ga144.mapper.atoms import Atom, Role, Snippet
from dfc.backends.ga144.mapper.lower import snippets

_LONGEST_FUSED = 22  # instructions; longer atoms are hard to fit beside others


def drop_dead_atoms(atoms: Sequence[Atom]) -> list[Atom]:
    """A write is needed if a read of its variable or memory is. A bank's accesses count on those
    before them to have moved its pointer, so they stand or fall together."""
    producers = {value: atom for atom in atoms for value in atom.outputs}
    partners: dict[object, list[Atom]] = defaultdict(list)
    for atom in atoms:
        if atom.home is not None and (not atom.outputs or (atom.table and atom.table.banks)):
            partners[atom.home].append(atom)
    live: set[Atom] = set()
    pending = [
        atom for atom in atoms if atom.role is Role.OUTPUT or atom.subject is snippets.DISCARD
    ]
    while pending:
        atom = pending.pop()
        if atom not in live:
            live.add(atom)
            pending += [producers[value] for value in atom.inputs] + partners.pop(atom.home, [])
    return [atom for atom in atoms if atom in live]


def fuse(atoms: Sequence[Atom]) -> list[Atom]:
    """Join an atom with the one that alone uses its result, if that needs nothing else; and a
    literal with its user."""
    uses = Counter(value for atom in atoms for value in atom.inputs)
    producers: dict[int, Atom] = {}
    gone: set[Atom] = set()
    for atom in atoms:
        first = producers.get(atom.inputs[-1]) if atom.inputs else None
        if first and uses[atom.inputs[-1]] == 1 and (both := _joined(first, atom)):
            atom.subject, atom.inputs = both, atom.inputs[:-1] + first.inputs
            atom.outputs = first.outputs[:-1] + atom.outputs
            gone.add(first)
        if atom.outputs and not any(uses[value] for value in atom.outputs[:-1]):
            producers[atom.outputs[-1]] = atom
    return [atom for atom in atoms if atom not in gone]


def _joined(first: Atom, second: Atom) -> Snippet | None:
    a, b = first.subject, second.subject
    if not isinstance(a, Snippet) or not isinstance(b, Snippet):
        return None
    # Code that talks to a bank stays as it is, so that its server can repeat one copy of it.
    if any(table and (table.banks or table.memory) for table in (a.table, b.table)):
        return None
    if (b.inputs > 1 and a.inputs > 0) or (a.table and b.table and a.table != b.table):
        return None
    if len(a.code) + len(b.code) > _LONGEST_FUSED or a.outputs + b.outputs > 4:
        return None
    return Snippet(
        a.code + b.code,
        a.inputs + b.inputs - 1,
        a.outputs - 1 + b.outputs,
        a.commutes,
        max(a.extra_cells, a.outputs - a.inputs + b.extra_cells),
        max(a.return_cells, b.return_cells),
        a.table or b.table,
    )
