"""Runs an image on unlike inputs from one seed, and sees whether its timing ever changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from dfc.compiled import Compiled
from dfc.compiler.ir.graph import Graph
from dfc.compiler.ir.values import number_of
from dfc.compiler.target.protocol import Progress
from dfc.compiler.verify.sampling import edge_word
from dfc.leakage.inputs import InputDrawer, Values
from dfc.verification.affordable import affordable_blocks

VALUES = 8  # random ones, and as many from the edges


@dataclass(frozen=True, slots=True)
class Timing:
    constant: bool | None  # None if the simulator keeps no time, or only the checker objects
    runs: int
    depends_on: tuple[str, ...]  # the inputs whose change alone has changed it
    faults: tuple[str, ...] = ()  # what the target's checker says of an image not yet verified


def check_timing(
    compiled: Compiled, graph: Graph | None, drawer: InputDrawer, seed: int, progress: Progress
) -> Timing:
    held, rng = drawer.inputs.held, Random(f"{seed} timing")

    def timing(values: Values) -> object:
        session = compiled.image_session(drawer.session([values, values]), rng)
        return compiled.backend.simulate(compiled.image, [session], seed).timing

    usual = timing(held)
    if usual is None:
        return Timing(None, 1, ())
    trials = list(_trials(drawer, rng))
    # A long program gets only the last few, which change every input.
    trials = trials[-max(affordable_blocks(graph, compiled.open_signature) // 2, 2) :]
    changed = []
    for number, (name, values) in enumerate(trials):
        progress("timing", number / len(trials))
        if timing(values) != usual:
            changed.append(name)
    # Runs would miss a branch that few values take. A checker that proves timing does not.
    faults: Sequence[str] = ()
    if compiled.verification is None:
        faults, _ = compiled.backend.check(compiled.image, compiled.request.settings)
    constant = False if changed else None if faults else True
    depends_on = tuple(dict.fromkeys(filter(None, changed)))
    return Timing(constant, 1 + len(trials), depends_on, tuple(faults))


def _trials(drawer: InputDrawer, rng: Random) -> Iterator[tuple[str | None, Values]]:
    """Each input changed alone, and then all at once."""
    ports = [port for port in drawer.inputs.signature.inputs if port.count]
    groups = [(port.name, [port]) for port in ports]
    for name, group in [*groups, (None, ports)] if len(ports) > 1 else groups:
        for kind in reversed(range(VALUES)):
            yield name, drawer.draw([port.name for port in group], rng)
            # These may break a `require`, which no target's timing may depend on either.
            values = dict(drawer.inputs.held)
            for port in group:
                extreme = kind * ((1 << port.width) - 1)
                words = (
                    extreme if kind < 2 else edge_word(rng, port.width) for _ in range(port.count)
                )
                values[port.name] = number_of(port, words)
            yield name, values
