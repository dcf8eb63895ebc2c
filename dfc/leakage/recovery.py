"""Attacks the targets in turn, each in a way that leakage which needs no key cannot mislead.

Behind a large S-box no guess resembles a public word, and plain CPA is right. Behind an XOR or an
addition, guess 0 predicts the very input. Such a target is profiled under other keys. If its key is
a constant of the code there are no other keys, and the public words serve as controls.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dfc.compiler.graph import Graph
from dfc.leakage import cpa, profiling
from dfc.leakage.bench import Campaign
from dfc.leakage.hypotheses import Bit, Target, depends_on
from dfc.leakage.pool import Pool
from dfc.leakage.public import PublicWords


def recover(
    pool: Pool, campaign: Campaign, traces: int, graph: Graph, targets: Sequence[Target]
) -> dict[Target, cpa.Outcome]:
    stream = partial(cpa.batches, pool, campaign, traces)
    samples = len(campaign.bench.times_ns)
    public = PublicWords(graph, campaign.vary)
    in_code = depends_on(graph, campaign.inputs.fixed)
    alike = {target: words for target in targets if (words := public.resembling(target))}
    profiled = [each for each in alike if not any(in_code[value] for value, _ in each.guessed)]
    profiles = profiling.profiles_of(pool, campaign, traces, graph, profiled)

    outcomes: dict[Target, cpa.Outcome] = {}
    found: dict[Bit, int] = {}
    while len(outcomes) < len(targets):
        ready = {
            each: replace(each, assumed=sum(found[bit] << i for i, bit in enumerate(each.needs)))
            for each in targets
            if each not in outcomes and all(bit in found for bit in each.needs)
        }
        own = {informed: profiles[each] for each, informed in ready.items() if each in profiles}
        controls = {
            informed: public.controls(each, alike[each])
            for each, informed in ready.items()
            if each in alike and each not in profiles
        }
        scored = profiling.scores_of(graph, own, stream, traces)
        attacked = cpa.attack(graph, [*ready.values()], stream, samples, traces, controls, scored)
        for target, outcome in zip(ready, attacked, strict=True):
            outcomes[target] = outcome
            best = int(outcome.scores[-1].argmax())
            for index, bit in enumerate(target.guessed):
                found.setdefault(bit, best >> index & 1)
    return outcomes
