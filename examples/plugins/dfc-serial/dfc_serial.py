"""A machine that does one operation of the graph in each cycle.

A real back end emits machine words, and its simulator executes those.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dfc import plugin as p


class Image(NamedTuple):
    signature: p.Signature
    code: list[Any]  # of each operation: its kind, width, args, attr and known value
    states: list[Any]  # of each: the operations that give its first value and its next
    outputs: list[int]


class Serial(p.Backend[Image, int]):
    description = "One operation a cycle"
    options = (p.Option("mhz", "N", "The clock rate; by default 100."),)
    stages = ("simplify",)

    def settings(self, options: p.Options) -> int:
        return options.number("mhz", 1, 5000) or 100

    def compile(self, graph: p.Graph, mhz: int, progress: p.Progress, dump: p.Dump) -> Image:
        graph = p.passed("simplify", p.simplify(graph), dump)
        code = [(op.kind.name, op.width, op.args, op.attr, op.known) for op in graph.ops]
        states = [(state.initial, state.next) for state in graph.states]
        return Image(graph.signature, code, states, list(graph.outputs))

    def signature(self, image: Image) -> p.Signature:
        return image.signature

    def simulate(self, image: Image, sessions: Sequence[p.Session], seed: int) -> p.Simulation:
        return p.Simulation([list(run(image, session)) for session in sessions], timing=None)

    def figures(self, image: Image, mhz: int, session: p.Session) -> p.Figures:
        cycles = sum(bool(args) and known is None for _, _, args, _, known in image.code)
        return {"latency_ns": cycles * 1000 / mhz}

    def write(self, image: Image, source: Mapping[str, object]) -> str:
        members = image._asdict() | {"signature": p.signature_json(image.signature)}
        return json.dumps({"format": "dfc-serial/1", "source": source, **members})

    def read(self, text: str, file_name: str) -> Image:
        with p.read_document(text, file_name, "dfc-serial", 1) as document:
            lists = (p.member(document, key, list) for key in ("code", "states", "outputs"))
            return Image(p.read_signature(document["signature"]), *lists)


def run(image: Image, session: p.Session) -> Iterator[int]:
    """The result of each block."""
    state: list[int] = []
    for block in session.blocks:
        values = {**session.once, **block}
        inputs = [p.input_words(port, values) for port in image.signature.inputs]
        words: list[int] = []
        for kind, width, args, attr, known in image.code:
            if known is not None:
                words.append(known)
            elif kind == "INPUT":
                words.append(inputs[attr[0]][attr[1]])
            elif kind == "STATE":
                words.append(state[attr] if state else words[image.states[attr][0]])
            else:
                operands, widths = [words[a] for a in args], [image.code[a][1] for a in args]
                words.append(p.evaluate(p.Kind[kind], width, operands, widths, attr))
        state = [words[following] for _, following in image.states]
        yield p.number_of(image.signature.result, [words[value] for value in image.outputs])
