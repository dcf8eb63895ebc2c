"""Maps a graph onto the GA144.

    graph -> roll -> routine -> lower -> atoms -> placement -> plan -> image

Rolling and lowering offer several candidates. A portfolio search gives the cheapest by estimate a
short search, and the best of those a long one.
"""

from dataclasses import replace

from dfc.backends.ga144.machine.image import Image
from dfc.backends.ga144.mapper import layout
from dfc.backends.ga144.mapper.atoms import program_text
from dfc.backends.ga144.mapper.emit import emit, plan_text
from dfc.backends.ga144.mapper.instances import find_instances
from dfc.backends.ga144.mapper.problem import Goal
from dfc.backends.ga144.settings import Settings
from dfc.compiler.errors import CompileError
from dfc.compiler.ir.graph import Graph
from dfc.compiler.ir.routine import routine_text
from dfc.compiler.target.protocol import Dump, Progress

_GOALS = {"throughput": Goal.PERIOD, "energy": Goal.ENERGY}


def map_graph(graph: Graph, settings: Settings, progress: Progress, dump: Dump) -> Image:
    if not graph.outputs and not any(
        port.count for port in graph.signature.inputs if not port.once
    ):
        raise CompileError(
            f"a block of `{graph.signature.name}` has nothing going in or out",
            span=graph.span,
            hint="give an input or the result at least one element",
        )
    goal = _GOALS.get(settings.optimize, Goal.LATENCY)
    instances = layout.from_json(graph, goal, settings)
    if settings.layout is not None and not instances:
        progress("the layout does not apply: searching anew", 0)
    instances = instances or find_instances(graph, goal, settings, progress)
    dump("routine", lambda: routine_text(instances[0].candidate.routine))
    dump("atoms", lambda: program_text(instances[0].candidate.problem.program))
    dump("plan", lambda: "\n".join(plan_text(i.candidate.problem, i.plan) for i in instances))
    images = [emit(instance.candidate.problem, instance.plan) for instance in instances]
    return replace(
        images[0],
        nodes=dict(sorted(item for image in images for item in image.nodes.items())),
        instances=tuple(image.instances[0] for image in images),
        layout=layout.to_json(instances, settings),
    )
