"""A stranger's back end, built on `dfc.plugin` alone: a machine of lanes that each do one
operation a cycle. It has one option of each kind, and is cheap enough to explore in tests."""

import json
import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random

from dfc import plugin as p


@dataclass(frozen=True)
class Settings:
    lanes: int
    cycle_ns: int
    padded: bool
    hold: str | None
    layout: object


@dataclass(frozen=True)
class Image:
    signature: p.Signature
    ops: list  # kind, width, args, attr, known
    states: list  # initial, next
    outputs: list
    cycles: list  # for each op
    lanes: int
    cycle_ns: int


class Toy(p.Backend):
    description = "Lanes that each do one operation a cycle"
    options = (
        p.Option("lanes", "N", "How many [lanes] there are."),
        p.Option("padded", "", "Take twice the time."),
        p.Option("hold", "PREFIX", "Wait while the file PREFIX-LANES exists."),
        p.FileOption("clock", "FILE", "A file with the time of a cycle."),
    )
    objectives = ("latency", "energy")
    stages = ("cycles",)
    figures_heading = "model figures"

    def settings(self, options):
        clock = options.file("clock") or p.TextFile("", "10")
        if not clock.text.strip().isdecimal():
            raise p.UsageError(f"{clock.name} does not hold a number")
        lanes = options.number("lanes", 0, 64)
        padded, hold = options.switch("padded"), options.text("hold")
        return Settings(
            2 if lanes is None else lanes, int(clock.text), padded, hold, options.layout
        )

    def compile(self, graph, settings, progress, dump):
        _hold(settings)
        if not settings.lanes:
            raise p.CompileError("=nothing runs on no lanes", span=graph.span)
        graph = p.expand(graph, 8)
        cycles = settings.layout
        if not (isinstance(cycles, list) and len(cycles) == len(graph.ops)):
            progress("scheduling", 0.5)
            cycles = _schedule(graph, settings.lanes)
        dump("cycles", lambda: str(cycles))
        ops = [(op.kind.name, op.width, op.args, op.attr, op.known) for op in graph.ops]
        states = [(state.initial, state.next) for state in graph.states]
        cycle_ns = settings.cycle_ns * (1 + settings.padded)
        return Image(graph.signature, ops, states, graph.outputs, cycles, settings.lanes, cycle_ns)

    def check(self, image, settings):
        late = [
            f"operation {i} starts before its operand {arg} ends"
            for i, (_, _, args, _, _) in enumerate(image.ops)
            for arg in args
            if image.cycles[arg] >= image.cycles[i]
        ]
        return late, ()

    def signature(self, image):
        return image.signature

    def simulate(self, image, sessions, seed):
        results = [list(_run(image, session)) for session in sessions]
        return p.Simulation(results, timing=max(image.cycles) + Random(seed).randrange(5))

    def figures(self, image, settings, session):
        latency = max(image.cycles) * image.cycle_ns
        return {
            "nodes": image.lanes,
            "latency_ns": latency,
            "throughput_mbps": 1000 * image.signature.result.width / latency,
            "energy_nj": (3 + image.lanes) * latency / 100,
        }

    def write(self, image, source):
        members = {**asdict(image), "signature": p.signature_json(image.signature)}
        return json.dumps({"format": "dfc-toy/1", "source": source, **members})

    def read(self, text, file_name):
        with p.read_document(text, file_name, "dfc-toy", 1) as document:
            lists = (
                p.member(document, key, list) for key in ("ops", "states", "outputs", "cycles")
            )
            numbers = (p.member(document, key, int) for key in ("lanes", "cycle_ns"))
            return Image(p.read_signature(document["signature"]), *lists, *numbers)

    def files(self, image, settings, subject):
        listing = f"# dfc: {subject.file}, {subject.figures['nodes']} lanes\n"
        return {".txt": listing + "".join(subject.texts.values()), ".bin": b"\xff\n\0"}

    def layout(self, image):
        return image.cycles

    def choices(self, options, graph):
        yield from ({"lanes": lanes} for lanes in (0, 1, 2, 4))
        yield {"lanes": 4, "clock": p.TextFile("slow.txt", "30")}


def _hold(settings):
    """Lets a test stop a compile at a known point, and learn its process."""
    gate = Path(f"{settings.hold}-{settings.lanes}")
    if settings.hold and gate.exists():
        Path(f"{gate}.pid{os.getpid()}").touch()
        while gate.exists():
            time.sleep(0.02)


def _schedule(graph, lanes):
    cycles = []
    for op in graph.ops:
        cycle = max((cycles[arg] + 1 for arg in op.args), default=0)
        while op.args and cycles.count(cycle) >= lanes:
            cycle += 1
        cycles.append(cycle)
    return cycles


def _run(image, session):
    state = None
    for block in session.blocks:
        inputs = [p.input_words(port, {**session.once, **block}) for port in image.signature.inputs]
        values = []
        for kind, width, args, attr, known in image.ops:
            if known is not None:
                values.append(known)
            elif kind == "INPUT":
                values.append(inputs[attr[0]][attr[1]])
            elif kind == "STATE":
                values.append(state[attr] if state else values[image.states[attr][0]])
            else:
                operands, widths = [values[a] for a in args], [image.ops[a][1] for a in args]
                values.append(p.evaluate(p.Kind[kind], width, operands, widths, attr))
        state = [values[following] for _, following in image.states]
        yield p.number_of(image.signature.result, (values[i] for i in image.outputs))
