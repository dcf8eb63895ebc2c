"""Evaluates a small masked graph for every secret and every mask at once.

Each input word has an axis of its own, so a value is as large as what it depends on.
"""

from collections import Counter

import numpy as np

from dfc.compiler.analysis.liveness import live_values
from dfc.compiler.ir import galois
from dfc.compiler.ir.graph import Kind
from dfc.compiler.ir.semantics import evaluate


def used_bits(graph):
    """For each live input word, as (port, word), how many of its low bits are read."""
    live, ops = live_values(graph), graph.ops
    bits = {}
    for op in (op for op, alive in zip(ops, live, strict=True) if alive):
        for arg in (ops[arg] for arg in op.args if ops[arg].kind is Kind.INPUT):
            cut = op.kind is Kind.SLICE and ops[op.args[1]].known == 0
            bits[arg.attr] = max(bits.get(arg.attr, 0), min(arg.width, op.width if cut else 99))
    kept = (ops[state.initial] for state in graph.states)
    return bits | {op.attr: op.width for op in kept if op.kind is Kind.INPUT}


def leaking_values(graph, masking, zeroed=()):
    """The values, other than plain inputs and results, whose distribution depends on a secret.
    The random words numbered in `zeroed` are left out."""
    ports = graph.signature.inputs
    numbers = {port.name: number for number, port in enumerate(ports)}
    partners = {numbers[first]: numbers[second] for first, second in masking.shares.values()}
    masks = {*partners.values(), *(numbers[name] for name in masking.random)}
    bits = used_bits(graph)
    bits |= {(numbers[masking.random[0]], word): 0 for word in zeroed}
    words = sorted(bits, key=lambda word: word[0] in masks)
    secrets = sum(port not in masks for port, _ in words)
    axes = np.ix_(*(np.arange(1 << bits[word], dtype=np.int16) for word in words))
    inputs = dict(zip(words, axes, strict=True))
    for port, word in words:
        if port in partners:
            inputs[port, word] = inputs[port, word] ^ inputs[partners[port], word]

    values, leaking, plain = {}, [], _plain(graph)
    for value, (op, live) in enumerate(zip(graph.ops, live_values(graph), strict=True)):
        if not live:
            continue
        if op.known is not None:
            values[value] = op.known
        elif op.kind is Kind.STATE:
            values[value] = values[graph.states[op.attr].initial]
        elif op.kind is Kind.INPUT:
            values[value] = inputs[op.attr]
        else:
            values[value] = _apply(graph, op, [values[arg] for arg in op.args])
            if value not in plain and _depends(values[value], secrets):
                leaking.append(value)
    return leaking


def _plain(graph):
    """The results, words that they are cut from with no bit left over, and joined inputs."""
    ops = graph.ops
    cut = Counter()
    for op in (ops[value] for value in graph.outputs if ops[value].kind is Kind.SLICE):
        cut[op.args[0]] += op.width
    joins = (value for value, op in enumerate(ops) if op.kind is Kind.CONCAT and not op.attr)
    return {
        *graph.outputs,
        *(word for word, bits in cut.items() if bits == ops[word].width),
        *(value for value in joins if ops[value].scope.layer == "masking"),
    }


def _depends(array, secret_axes):
    rows = np.reshape(array, (np.prod(np.shape(array)[:secret_axes], dtype=int), -1))
    rows = np.sort(rows, kind="stable")
    return (rows != rows[0]).any()


def _apply(graph, op, args):
    widths = [graph.ops[arg].width for arg in op.args]
    match op.kind:
        case Kind.SELECT:
            return np.where(*args).astype(np.int16)
        case Kind.LOOKUP:
            return np.array(op.attr, np.int16)[args[0]]
        case Kind.PICK:
            words = np.stack(np.broadcast_arrays(*args[1:]))
            return np.take_along_axis(words, args[0][None], 0)[0]
        case Kind.CONCAT:
            return sum(arg << sum(widths[:place]) for place, arg in enumerate(args))
        case Kind.GFMUL:
            field = range(1 << op.width)
            products = [[galois.multiply(a, b, op.attr) for a in field] for b in field]
            return np.array(products, np.int16)[args[0], args[1]]
    return evaluate(op.kind, op.width, args, widths, op.attr)
