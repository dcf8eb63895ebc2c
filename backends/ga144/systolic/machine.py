"""A job as a chain of nodes: its driver, its stores, the head, the cells and the guard."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dfc.backends.ga144.machine.chip import port_towards
from dfc.backends.ga144.machine.image import Node, Work
from dfc.backends.ga144.systolic import ends
from dfc.backends.ga144.systolic.cells import Cells, limbs_of
from dfc.backends.ga144.systolic.grammar import Rule, TooLongError, fold
from dfc.backends.ga144.systolic.lower import Job
from dfc.backends.ga144.systolic.microcode import (
    EACH_LIMB,
    Microcode,
    Segment,
    routines_for,
    spill_nodes_for,
)
from dfc.backends.ga144.systolic.registers import allocate, allocate_kernel
from dfc.backends.ga144.systolic.spill import spill
from dfc.backends.ga144.systolic.steps import Do, RowStep, times_run
from dfc.backends.ga144.systolic.stores import Chain
from dfc.compiler.errors import CompileError, short_name
from dfc.compiler.ir.graph import Graph

# Only the report's shares of time and the simulator's patience rest on these.
_STEP_NS = 500
_DIGIT_NS = {Do.MONTMUL: 330, Do.PRODUCT: 330, Do.GFMUL: 1700}


def _time_ns(step: RowStep) -> int:
    if step.do is Do.CALL and step.kernel:
        return sum(map(_time_ns, step.kernel.trace))
    return _STEP_NS + _DIGIT_NS.get(step.do, 0) * step.attr


def _cue(rule: Rule, segment: Segment) -> ends.Cue:
    step = segment.transfer
    return ends.Cue(rule, step.do, limbs_of(step.width)) if step else ends.Cue(rule, None, 0)


class Machine:
    def __init__(self, graph: Graph, job: Job, *, spills: bool) -> None:
        steps = [*job.session, *job.block]
        kernels = dict.fromkeys(step.kernel for step in steps if step.kernel)
        self.cells = Cells(routines_for([*steps, *(s for each in kernels for s in each.trace)]))
        count = len(self.cells.registers)
        shared = {kernel: allocate_kernel(kernel, job.limbs, count) for kernel in kernels}
        reserved = max((max(own.registers.values()) + 1 for own in shared.values()), default=0)
        self.allocation = allocate(spill(job, count - reserved) if spills else job, count, reserved)
        self.job = self.allocation.job
        microcode = Microcode(self.cells, self.allocation, shared)
        session, block = (list(microcode.segments(s)) for s in (self.job.session, self.job.block))
        segments = [*session, *block]
        ways_out = [do for do in EACH_LIMB if any(step.do is do for step in steps)]
        try:
            roots = fold([*([EACH_LIMB[do]] for do in ways_out), *(s.phrases for s in segments)])
            self.chain = Chain(roots, spill_nodes_for([*self.job.session, *self.job.block]))
            each_limb = dict(zip(ways_out, roots, strict=False))
            cues = list(map(_cue, roots[len(ways_out) :], segments))
            count = len(session)
            self._driver = ends.driver_code(self.chain, cues[:count], cues[count:], each_limb)
        except TooLongError:
            raise CompileError(
                "the program for the row is longer than the chip can hold",
                span=graph.span,
                hint="take fewer words in and out, and let the turns of a long loop use the same "
                "constants, shifts and array elements",
            ) from None

    def __len__(self) -> int:
        return 1 + len(self.chain) + self.job.limbs + 1

    def nodes(self, outer: int, path: Sequence[int]) -> Iterator[tuple[int, Node]]:
        """`outer` is the node that the driver talks to."""
        lines = self._lines()
        layers: Counter[str] = Counter()
        for work in lines:
            layers[work.layer] += work.session_ns + work.block_ns
        names = tuple(name for name, _ in layers.most_common())
        ports = [port_towards(a, b) for a, b in zip((outer, *path), path, strict=False)]
        yield path[0], ends.driver(self._driver, ports[0], ports[1])
        head = len(self.chain)
        for at in range(1, head + 1):
            yield path[at], self.chain.node(head - at, ports[at], ports[at + 1])
        for index, at in enumerate(range(head + 1, len(path))):
            above = ports[at + 1] if at + 1 < len(path) else None
            cell = self.cells.node(index, ports[at], above, self.allocation.contents)
            yield path[at], replace(cell, layers=names, lines=lines)

    def _lines(self) -> tuple[Work, ...]:
        times: dict[tuple[str, int, str], list[int]] = defaultdict(lambda: [0, 0])
        for phase, steps in enumerate((self.job.session, self.job.block)):
            for step, count in times_run(steps):
                span, scope = step.origin.span, step.origin.scope
                spent = _time_ns(step) * count
                times[short_name(span.file), span.line, scope.layer][phase] += spent
        return tuple(Work(*place, *spent) for place, spent in sorted(times.items()))

    def text(self) -> str:
        """The steps, with their registers. A constant shows only its width, as it may be a key."""

        def name(step: RowStep) -> str:
            if step in self.allocation.registers:
                return f"r{self.allocation.registers[step]}"
            return f"<{step.width} bits>" if step.do is Do.CONST else "top"

        lines = [f"row of {self.job.limbs} limbs, {len(self.cells.registers)} registers"]
        for title, steps in (("session", self.job.session), ("block", self.job.block)):
            lines.append(f"{title}:")
            for step in steps:
                words = [*map(name, step.args), *[str(step.attr)] * bool(step.attr)]
                result = f"{name(step)} = " * (step.do not in (Do.LOOP, Do.END))
                lines.append(f"  {result}{step.do.name.lower()} {' '.join(words)}".rstrip())
        return "\n".join(lines)
