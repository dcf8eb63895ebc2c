"""Gives tasks their tags, and the order of issue that makes those safe under every arbitration.

One rule is kept: when a command fires, the previous command of each entry that it sends to is
known to have fired. So no result ever waits for a slot, and none can overtake another. For each
operand, the first of these that works is taken:

1. Reserve an entry for the user that is known to be empty.
2. Issue the user *before* the sender, which proves its entry empty, whichever it is.
3. Park the value in a copy. The copy is issued after the user, when the user's turn comes.
4. Write the value to memory. The write is issued before the sender and the read after the user,
   so this needs no knowledge and always works.

Issue cannot stall for good, since an entry is used again only when its last command is complete:
it, its senders and theirs are all issued.
"""

from bisect import insort
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from dfc.backends.lpsp.codegen.buffers import Buffers, Entry, Job
from dfc.backends.lpsp.codegen.dag import IMMEDIATES, Cell, NoRoomError
from dfc.backends.lpsp.codegen.pressure import Pressure
from dfc.backends.lpsp.codegen.tasks import COPIERS, Leaf, Task
from dfc.backends.lpsp.machine.description import Machine
from dfc.backends.lpsp.machine.isa import Command, Unit

_EARLY_DEPTH = 3  # users, and users of those, that may be issued early for one operand
_EARLY_REACH = 48  # tasks
_SHARING_REACH = 24  # tasks between two users of one fetch of a leaf


class Room(NamedTuple):
    scratch: Sequence[int]  # an address for each tag of WRITEREG
    spare: Sequence[int]  # addresses for values that the buffers cannot hold, lowest first


class Tagged(NamedTuple):
    commands: Sequence[Command]
    spills: int
    spill_words: int


@dataclass(eq=False, slots=True)
class _Fetched:
    """A leaf, or a spilled value, with the users that it has yet to reach."""

    what: Leaf
    write: Job | None = None
    reads: int = 0
    uses: list[tuple[int, int]] = field(default_factory=list)  # the user's place, and the slot


@dataclass(slots=True)
class _Attempt:
    """What it takes to get one operand to its user. Only the holding is done at once."""

    held: list[Job] = field(default_factory=list)
    sends: list[tuple[Job, Job, int]] = field(default_factory=list)
    parked: list[tuple[Task, int, Job]] = field(default_factory=list)
    early: list[Task] = field(default_factory=list)


def allocate_tags(
    tasks: Sequence[Task], machine: Machine, room: Room, margin: int, drain: bool
) -> Tagged:
    """`margin` entries of each buffer are not planned for operands, to leave a choice of tags.

    With `drain`, the code ends only when all of it is known to have fired, so any may follow.
    """
    return _Allocator(tasks, machine, room, margin).run(drain)


class _Allocator:
    def __init__(self, tasks: Sequence[Task], machine: Machine, room: Room, margin: int) -> None:
        self._tasks = tasks
        self._place = {task: index for index, task in enumerate(tasks)}
        self._turn = 0
        self._margin = margin
        self._buffers = Buffers(machine, len(room.scratch))
        self._pressure = Pressure(tasks, max(machine.entries - margin, 1))
        self._scratch = room.scratch
        self._spare = dict.fromkeys(room.spare, 0)  # with the reads of what each last held
        self._busy: set[int] = set()
        self._bits = (1 << index for index in count())
        self._jobs: dict[Task, Job] = {}
        self._ancestors: dict[Task, int] = {}
        self._copies: Counter[Unit] = Counter()  # entries that copies hold
        self._late: dict[Task, dict[int, Job | _Fetched]] = {task: {} for task in tasks}
        self._constants: dict[Leaf, _Fetched] = {}
        self._spilled: dict[Task, _Fetched] = {}
        self._dropped: set[Task] = set()
        self._fences: set[int] = set()
        self._spills = 0

    def run(self, drain: bool) -> Tagged:
        for task in self._tasks:
            self._prepare(task)
        for turn, task in enumerate(self._tasks):
            self._turn = turn
            if task not in self._dropped:
                self._take_turn(task)
        for entry in self._buffers.entries[Unit.WRITEREG] if drain else ():
            if entry.bit not in self._fences:
                self._prove(entry.bit, entry)
        words = sum(map(bool, self._spare.values()))
        return Tagged(self._buffers.commands(), self._spills, words)

    def _prepare(self, task: Task) -> None:
        job = self._jobs[task] = self._job(task)
        job.size, job.immediate = task.size, task.immediate
        # A copy may be dropped for a read, so it is nobody's sure ancestor.
        ancestors = 0
        for sender in task.senders:
            ancestors |= self._ancestors[sender] | (0 if sender.copiers else self._jobs[sender].bit)
        self._ancestors[task] = ancestors
        inputs = list(task.inputs)
        if task.cell and task.cell.address < IMMEDIATES:
            job.immediate = task.cell.address
        elif task.cell:
            inputs.append(task.cell.address)
        for slot, source in enumerate(inputs):
            if not isinstance(source, Task):
                self._expect(task, slot, self._constants.setdefault(source, _Fetched(source)))

    def _job(self, near: Task) -> Job:
        return Job(next(self._bits), layer=near.layer, line=near.line)

    def _expect(self, task: Task, slot: int, fetched: _Fetched) -> None:
        self._late[task][slot] = fetched
        insort(fetched.uses, (self._place[task], slot))

    def _take_turn(self, task: Task) -> None:
        buffers, job = self._buffers, self._jobs[task]
        spill = None
        if not job.issued:
            for write in task.after:
                self._prove(self._jobs[write].bit, self._jobs[write].seat)
            if not job.entry:
                buffers.hold(job, buffers.pick(task.unit))
            spill = self._route(task)
            self._issue(task)
        late = self._late[task]
        while late:
            slot = min(late)
            source = late.pop(slot)
            if isinstance(source, Job):
                source.send(job, slot)
                buffers.issue(source)
                self._complete_copy(source)
            else:
                self._fetch(source, task, slot)
        if task.copiers:
            self._complete_copy(job)
        else:
            buffers.complete(job)
        if spill:
            buffers.complete(spill)

    def _complete_copy(self, job: Job) -> None:
        job.immediate = None if job.seat.unit is Unit.REPLICATE else 0
        self._copies[job.seat.unit] -= 1
        self._buffers.complete(job)

    def _issue(self, task: Task) -> None:
        job = self._jobs[task]
        if task.is_witness:
            self._issue_at(job, self._scratch[job.seat.tag], 1)
        else:
            self._buffers.issue(job)

    def _issue_at(self, job: Job, address: int, slot: int) -> None:
        """Issue a read or a write, and its address."""
        if address < IMMEDIATES:
            job.immediate = address
        self._buffers.issue(job)
        if address >= IMMEDIATES:
            self._push(address, [(job, slot)])

    def _push(self, number: int, users: Sequence[tuple[Job, int]]) -> None:
        buffers, first = self._buffers, users[0][0]
        job = Job(next(self._bits), immediate=number, layer=first.layer, line=first.line)
        buffers.hold(job, buffers.pick(Unit.PUSHIMM))
        for user, slot in users:
            job.send(user, slot)
        buffers.issue(job)
        buffers.complete(job)

    def _prove(self, bit: int, entry: Entry) -> None:
        """Make sure that a write has fired, if need be by issuing an idle one to its entry."""
        if bit and not self._buffers.known & bit:
            fence = Job(next(self._bits))
            self._fences.add(fence.bit)
            self._buffers.hold(fence, entry)
            self._buffers.issue(fence)
            self._push(self._scratch[entry.tag], [(fence, 0), (fence, 1)])
            self._buffers.complete(fence)

    def _known_at(self, task: Task) -> int:
        job = self._jobs[task]
        known = self._buffers.known | self._ancestors[task] | (job.entry.known if job.entry else 0)
        for sender in job.senders:
            known |= sender.known
        return known

    def _route(self, task: Task) -> Job | None:
        """Find the task's destinations. Returns the write that it needs, if any."""
        job, stranded = self._jobs[task], []
        for user, slot in task.uses:
            known = self._known_at(task)
            for reach in (self._reach, self._park):
                attempt = _Attempt()
                if reach(task, user, slot, known, attempt, _EARLY_DEPTH):
                    self._commit(attempt)
                    break
                for held in attempt.held:
                    self._unhold(held)
            else:
                stranded.append((user, slot))
        if not stranded:
            return None
        root = task
        while root.copiers:
            root = root.senders[0]
        fetched, write = self._spilled.get(root), None
        # A result that went nowhere could never be proven, so it is written even a second time.
        if not (fetched and fetched.uses and job.destinations):
            fetched = self._spilled[root] = self._spill(task)
            write = fetched.write
        for user, slot in self._final_users(stranded):
            self._expect(user, slot, fetched)
        return write

    def _final_users(self, uses: Sequence[tuple[Task, int]]) -> Iterator[tuple[Task, int]]:
        """Reads take the place of the copies on the way."""
        pending = list(uses)
        while pending:
            user, slot = pending.pop()
            if user.copiers:
                self._dropped.add(user)
                pending += user.uses
            else:
                yield user, slot

    def _spill(self, task: Task) -> _Fetched:
        known = self._known_at(task)
        for address, reads in self._spare.items():
            if address not in self._busy and reads & known == reads:
                break
        else:
            message = "the values that wait at one time do not fit in the block memory"
            raise NoRoomError(message, "memories.block_words")
        self._busy.add(address)
        self._spills += 1
        write = self._job(task)
        self._buffers.hold(write, self._buffers.pick(Unit.WRITEREG))
        self._jobs[task].send(write, 0)
        self._issue_at(write, address, 1)
        return _Fetched(Cell(address), write)

    def _reach(
        self, sender: Task, user: Task, slot: int, known: int, attempt: _Attempt, depth: int
    ) -> bool:
        if (sender, user) in self._pressure.early and not self._jobs[user].entry:
            return False
        if not (self._reserve(user, known, attempt) or self._advance(user, known, attempt, depth)):
            return False
        attempt.sends.append((self._jobs[sender], self._jobs[user], slot))
        return True

    def _reserve(self, user: Task, known: int, attempt: _Attempt) -> bool:
        job = self._jobs[user]
        if job.issued or user in attempt.early:
            return True
        if job.entry:
            return job.entry.is_free_given(known)
        if user.unit is Unit.WRITEREG:
            return False
        if user.copiers:
            return self._hold_copy(job, user.copiers, user, known, attempt)
        if self._buffers.spare(user.unit) <= 0:
            return False
        common = known
        for sender in user.senders if len(user.inputs) > 1 else ():
            common &= self._buffers.known | self._ancestors[sender]
        entry = self._buffers.pick(user.unit, common) or self._buffers.pick(user.unit, known)
        if entry:
            self._buffers.hold(job, entry)
            attempt.held.append(job)
        return entry is not None

    def _advance(self, user: Task, known: int, attempt: _Attempt, depth: int) -> bool:
        """Plan to issue the user now. Its own destinations must then be settled now, too."""
        buffers, job = self._buffers, self._jobs[user]
        if not depth or self._place[user] - self._turn > _EARLY_REACH:
            return False
        if not all(buffers.known & self._jobs[write].bit for write in user.after):
            return False
        if user.copiers:
            if not self._hold_copy(job, user.copiers, user, None, attempt):
                return False
        elif not job.entry:
            if buffers.spare(user.unit) <= 0:
                return False
            buffers.hold(job, buffers.pick(user.unit))
            attempt.held.append(job)
        known |= self._known_at(user)
        for later, slot in user.uses:
            reach = self._park if (user, later) in self._pressure.early else self._reach
            if not reach(user, later, slot, known, attempt, depth - 1):
                return False
        attempt.early.append(user)
        return True

    def _park(
        self, sender: Task, user: Task, slot: int, known: int, attempt: _Attempt, depth: int
    ) -> bool:
        copy = self._job(sender)
        if user.copiers or not self._hold_copy(copy, COPIERS, user, known, attempt):
            return False
        attempt.sends.append((self._jobs[sender], copy, 0))
        attempt.parked.append((user, slot, copy))
        return True

    def _hold_copy(
        self, job: Job, units: Sequence[Unit], until: Task, known: int | None, attempt: _Attempt
    ) -> bool:
        """In the first FU that can spare an entry, and can do so without stalling if any can."""
        buffers, best = self._buffers, None
        for unit in units:
            demand = self._pressure.demand(unit, self._turn, self._place[until])
            room = len(buffers.entries[unit]) - self._copies[unit] - demand
            if buffers.spare(unit) > 0 and room > (self._margin if demand else 0):
                entry = buffers.pick(unit, known)
                if entry and (not best or entry.fired < best.fired):
                    best = entry
                if best and best.fired <= buffers.now:
                    break
        if best:
            buffers.hold(job, best)
            job.is_copy = True
            self._copies[best.unit] += 1
            attempt.held.append(job)
        return best is not None

    def _unhold(self, job: Job) -> None:
        self._copies[job.seat.unit] -= job.is_copy
        self._buffers.release(job)
        job.entry = None

    def _commit(self, attempt: _Attempt) -> None:
        for sender, user, slot in attempt.sends:
            sender.send(user, slot)
        for task, slot, copy in attempt.parked:
            self._late[task][slot] = copy
        for task in attempt.early:
            self._issue(task)

    def _fetch(self, fetched: _Fetched, task: Task, slot: int) -> None:
        """Send a leaf to a task that is issued, and to its next user if that is near and safe."""
        buffers = self._buffers
        if fetched.write:
            self._prove(fetched.write.bit, fetched.write.seat)
        fetched.uses.remove((self._turn, slot))
        users = [(self._jobs[task], slot)]
        if fetched.uses:
            place, other_slot = fetched.uses[0]
            other = self._tasks[place]
            near = (
                place - self._turn <= _SHARING_REACH and buffers.spare(other.unit) >= self._margin
            )
            if (near or self._jobs[other].entry) and self._reserve(
                other, buffers.known, _Attempt()
            ):
                del fetched.uses[0], self._late[other][other_slot]
                users.append((self._jobs[other], other_slot))
        if isinstance(fetched.what, int):
            self._push(fetched.what, users)
            return
        read = self._job(task)
        buffers.hold(read, buffers.pick(Unit.READREG))
        for user, user_slot in users:
            read.send(user, user_slot)
        self._issue_at(read, fetched.what.address, 0)
        buffers.complete(read)
        fetched.reads |= read.bit
        if fetched.write and not fetched.uses:
            self._busy.remove(fetched.what.address)
            self._spare[fetched.what.address] = fetched.reads
