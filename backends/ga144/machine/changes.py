"""Explains a failing image by the nodes that no longer match their checksums."""

from dfc.backends.ga144.machine.image import Image
from dfc.compiler.analysis.nesting import every_op
from dfc.compiler.ir.graph import Graph

SHOWN_NODES = 4


def describe_changes(image: Image, graph: Graph | None) -> str | None:
    """The changed nodes and their layers, starting with the layer that `graph` reaches first."""
    changed = {number: node for number, node in image.nodes.items() if node.changed}
    if not changed:
        return None
    in_order = dict.fromkeys(op.scope.layer for op in every_op(graph)) if graph else {}
    ranks = {layer: rank for rank, layer in enumerate(in_order)}

    def rank(layer: str) -> int:
        return ranks.get(layer, len(ranks))

    def earliest(number: int) -> tuple[int, int]:
        return min(map(rank, changed[number].layers), default=len(ranks) + 1), number

    lines = []
    for number in sorted(changed, key=earliest)[:SHOWN_NODES]:
        layers = ", ".join(f"`{layer}`" for layer in sorted(changed[number].layers, key=rank))
        work = f"; it serves {layers}" if layers else ""
        lines.append(f"node {number:03} has changed since it was compiled{work}")
    if len(changed) > SHOWN_NODES:
        lines.append(f"changed nodes not shown: {len(changed) - SHOWN_NODES}")
    return "\n".join(lines)
