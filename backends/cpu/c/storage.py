"""Where variables and memories live: in the caller's context, or in `struct work` on the stack.

Without `state`, every block may start from what the session left. So the block function copies
what it would change, and its context is const.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from dfc.backends.cpu.program import Block, CpuProgram, CpuStep, Extra, limbs_in
from dfc.plugin import Access, runs

_LETTERS = {Access.READ: "v", Access.WRITE: "v", Access.LOAD: "m", Access.STORE: "m"}


def cell_of(step: CpuStep) -> str | None:
    """The name of the variable or the memory that a step uses."""
    if isinstance(step.kind, Access) and step.kind in _LETTERS:
        return f"{_LETTERS[step.kind]}{step.attr}"
    return None


def changed_by(steps: Iterable[CpuStep]) -> set[str]:
    stores = (step for step in steps if step.kind in (Access.WRITE, Access.STORE))
    return {cell for step in stores if (cell := cell_of(step))}


class Storage:
    def __init__(self, program: CpuProgram) -> None:
        self.widths: dict[str, int] = defaultdict(int)
        # A memory has a power of two of entries, so that a mask keeps any address inside it.
        self.address_bits = {
            f"m{n}": (size - 1).bit_length() for n, size in enumerate(program.memories)
        }
        kept = 0
        for block in program.blocks:
            for step in block:
                if cell := cell_of(step):
                    is_read = step.kind in (Access.READ, Access.LOAD)
                    width = step.width if is_read else block[step.args[-1]].width
                    self.widths[cell] = max(self.widths[cell], width)
                elif step.kind in (Extra.KEEP, Extra.KEPT):
                    last = max(step.attr, default=0) if step.kind is Extra.KEEP else step.attr
                    index_bits = sum(block[a].width for a in step.args if step.kind is Extra.KEPT)
                    kept = max(kept, last + (limbs_in(step.width) << index_bits))

        session, block_ = (
            [program.blocks[number] for number in runs(order)]
            for order in (program.session, program.block)
        )
        prepared, changed = (
            changed_by(step for each in blocks for step in each) for blocks in (session, block_)
        )
        inherited = _read_before_written(block_)
        lasting = inherited & (prepared | changed if program.has_state else prepared)
        self.copied = [] if program.has_state else sorted(lasting & changed)
        self.context = {"kept": kept} if kept else {}
        self.context |= {cell: self._limbs(cell) for cell in self.widths if cell in lasting}
        self.work = {
            cell: self._limbs(cell)
            for cell in self.widths
            if cell not in lasting or cell in self.copied
        }

    def _limbs(self, cell: str) -> int:
        return limbs_in(self.widths[cell]) << (self.address_bits[cell] if cell[0] == "m" else 0)

    def place(self, cell: str) -> str:
        return f"w->{cell}" if cell in self.work else f"context->{cell}"

    def is_scalar(self, cell: str) -> bool:
        return cell[0] == "v" and self._limbs(cell) == 1

    def members(self, sizes: dict[str, int]) -> list[str]:
        return [
            f"uint32_t {name}{'' if self.is_scalar(name) else f'[{limbs}]'};"
            for name, limbs in sizes.items()
        ]

    @property
    def context_bytes(self) -> int:
        return 4 * max(sum(self.context.values()), 1)


def _read_before_written(blocks: Sequence[Block]) -> set[str]:
    """The blocks are in the order of their first runs. One store does not fill a memory."""
    read: set[str] = set()
    written: set[str] = set()
    for block in blocks:
        reads = (step for step in block if step.kind in (Access.READ, Access.LOAD))
        read |= {cell for step in reads if (cell := cell_of(step))} - written
        written |= changed_by(step for step in block if step.kind is Access.WRITE)
    return read
