"""Gives each value of a job a register, or leaves it on the cells' stacks for the next step.

The lowest free register is always taken, so the turns of a loop soon come to use the same ones,
and their code can be folded again. The entries of a table read at a data index lie side by side.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dfc.backends.ga144.systolic.lower import Job
from dfc.backends.ga144.systolic.steps import Do, Kernel, RowStep, held_by_loops
from dfc.compiler.errors import CompileError

_BOOT_REGISTERS = 2  # hold code at first, and so no constant
_COMMUTATIVE = (Do.XOR, Do.AND, Do.ADD, Do.ADDMOD, Do.MONTMUL)

_Table = tuple[RowStep, ...]


class Allocation(NamedTuple):
    job: Job  # with the copies that tables need
    registers: Mapping[RowStep, int]  # from 0; constants that have none are sent when needed
    contents: Sequence[int]  # what each register holds at first


def operands(step: RowStep, top: RowStep | None) -> tuple[RowStep, ...]:
    """The arguments in the order of loading: if it may be, the one on top of the stack first."""
    a = step.args
    return (a[1], a[0], *a[2:]) if step.do in _COMMUTATIVE and a[1] is top else a


def allocate_kernel(kernel: Kernel, limbs: int, count: int) -> Allocation:
    """The lowest registers. What is set up lasts through the loop, as a session's values do."""
    job = Job(limbs, kernel.setup, [*kernel.turn, *kernel.finish])
    return Allocation(job, _assign(job, {}, range(count)), ())


def allocate(job: Job, count: int, reserved: int = 0) -> Allocation:
    """Leaves the lowest `reserved` registers alone."""
    job, seats = _with_tables(job)
    registers = _assign(job, seats, range(reserved, count))
    uses = Counter(arg for step in (*job.session, *job.block) for arg in step.args)
    contents = [0] * count
    spare = sorted(set(range(max(reserved, _BOOT_REGISTERS), count)) - set(registers.values()))
    constants = [step for step, _ in uses.most_common() if step.do is Do.CONST and step.attr]
    for register, constant in zip(spare, constants, strict=False):
        registers[constant], contents[register] = register, constant.attr
    return Allocation(job, registers, contents)


def _assign(
    job: Job, seats: Mapping[RowStep, tuple[_Table, int]], pool: range
) -> dict[RowStep, int]:
    count = pool.stop
    steps = [*job.session, *job.block]
    last = {arg: index for index, step in enumerate(steps) for arg in step.args}
    uses = Counter(arg for step in steps for arg in step.args)
    last.update((value, max(last[value], end)) for value, end in held_by_loops(steps).items())
    session = set(job.session)
    last.update((arg, len(steps)) for step in job.block for arg in step.args if arg in session)

    registers: dict[RowStep, int] = {}
    bases: dict[_Table, int] = {}
    free_from = [0] * count  # the step that may next write each register
    for index, step in enumerate(steps):
        if step not in last:
            continue
        follower = steps[index + 1]
        if step in seats:
            table, entry = seats[step]
            if table not in bases:
                places = reversed(range(pool.start, count - len(table) + 1))
                fits = (at for at in places if max(free_from[at : at + len(table)]) <= index)
                base = bases[table] = _first(next(fits, None), step, count)
                end = max(last[each] for each in table)
                free_from[base : base + len(table)] = [end] * len(table)
            registers[step] = bases[table] + entry
        elif uses[step] > 1 or last[step] > index + 1 or not _takes_from_stack(follower, step):
            free = (register for register in pool if free_from[register] <= index)
            registers[step] = _first(next(free, None), step, count)
            free_from[registers[step]] = last[step]
    return registers


def _takes_from_stack(step: RowStep, value: RowStep) -> bool:
    is_passed = value.do is Do.PARAMETER or step.do is Do.RETURN
    return not is_passed and operands(step, value)[0] is value


def _first(register: int | None, step: RowStep, count: int) -> int:
    if register is None:
        raise CompileError(
            f"more values are in use here than the {count} registers of a row can hold",
            span=step.origin.span,
            hint="keep fewer words in `state`",
        )
    return register


def _with_tables(job: Job) -> tuple[Job, dict[RowStep, tuple[_Table, int]]]:
    """An entry is computed straight into its table if it can be, and else copied there."""
    seats: dict[RowStep, tuple[_Table, int]] = {}
    if not any(step.do is Do.PICK for step in (*job.session, *job.block)):
        return job, seats
    renamed: dict[RowStep, RowStep] = {}
    phases = []
    for phase in (job.session, job.block):
        steps: list[RowStep] = []
        unseated: set[RowStep] = set()
        tables: dict[_Table, _Table] = {}
        for old in phase:
            args = tuple(renamed.get(arg, arg) for arg in old.args)
            if old.do is Do.PICK:
                if args[1:] not in tables:
                    entries = []
                    for arg in args[1:]:
                        if arg not in unseated:
                            steps.append(RowStep(Do.COPY, arg.width, (arg,), 0, old.origin))
                        entries.append(arg if arg in unseated else steps[-1])
                        unseated.discard(arg)
                    table = tables[args[1:]] = tuple(entries)
                    seats.update((entry, (table, at)) for at, entry in enumerate(table))
                args = (args[0], *tables[args[1:]])
            steps.append(renamed.setdefault(old, old.with_args(args)))
            unseated.add(steps[-1])
        phases.append(steps)
    return Job(job.limbs, *phases), seats
