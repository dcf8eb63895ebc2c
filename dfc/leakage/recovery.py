"""Attacks the targets in turn, each in a way that leakage which needs no key cannot mislead.

Behind a large S-box no guess resembles a public word, and plain CPA is right. Behind an XOR or an
addition, guess 0 predicts the very input. Such a target is profiled under other keys. If its key is
a constant of the code there are no other keys, and the public words serve as controls.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from dfc.compiler.ir.graph import Graph
from dfc.leakage import cpa, profiling
from dfc.leakage.bench import Campaign
from dfc.leakage.hypotheses import Bit, Target, depends_on, input_bits
from dfc.leakage.inputs import Values
from dfc.leakage.pool import Pool
from dfc.leakage.public import PublicWords

_MOST_REFINEMENTS = 2


def recover(
    pool: Pool, campaign: Campaign, traces: int, graph: Graph, targets: Sequence[Target]
) -> dict[Target, cpa.Outcome]:
    public = PublicWords(graph, campaign.vary)
    in_code = depends_on(graph, campaign.inputs.fixed)
    alike = {target: words for target in targets if (words := public.resembling(target))}
    profiled = [each for each in alike if not any(in_code[value] for value in each.secrets)]
    controls = {each: public.controls(each, alike[each]) for each in alike if each not in profiled}
    profiles = profiling.profiles_of(pool, campaign, traces, graph, profiled)

    stream = partial(cpa.batches, pool, campaign, traces)
    in_turn = partial(_in_turn, graph, targets, stream, len(campaign.bench.times_ns), traces)
    outcomes, keys = in_turn(controls, profiles)
    # Only distances join two words. A wrong guess at a key might break a `require`.
    if profiles and keys and campaign.power.model == "distance" and not campaign.inputs.guarded:
        for _ in range(_MOST_REFINEMENTS):
            earlier = keys
            own = {name: key for name, key in keys.items() if name in campaign.inputs.held}
            profiles = {
                target: profiling.refined(pool, campaign, graph, profile, own)
                for target, profile in profiles.items()
            }
            outcomes, keys = in_turn(controls, profiles)
            if keys == earlier:
                break
    return outcomes


def _in_turn(
    graph: Graph,
    targets: Sequence[Target],
    stream: cpa.Stream,
    samples: int,
    traces: int,
    controls: Mapping[Target, cpa.Controls],
    profiles: Mapping[Target, profiling.Profile],
) -> tuple[dict[Target, cpa.Outcome], Values]:
    """Also gives the best guesses at inputs, with 0 for a bit that was not guessed."""
    outcomes: dict[Target, cpa.Outcome] = {}
    found: dict[Bit, int] = {}
    while len(outcomes) < len(targets):
        ready = {
            each: replace(each, assumed=sum(found[bit] << i for i, bit in enumerate(each.needs)))
            for each in targets
            if each not in outcomes and all(bit in found for bit in each.needs)
        }
        own = {ready[each]: profile for each, profile in profiles.items() if each in ready}
        checks = {ready[each]: control for each, control in controls.items() if each in ready}
        scored = profiling.scores_of(graph, own, stream, traces)
        attacked = cpa.attack(graph, [*ready.values()], stream, samples, traces, checks, scored)
        for target, outcome in zip(ready, attacked, strict=True):
            outcomes[target] = outcome
            best = int(outcome.scores[-1].argmax())
            for index, bit in enumerate(target.guessed):
                found.setdefault(bit, best >> index & 1)
    keys = {
        graph.signature.inputs[index].name: sum(bit << place for place, bit in bits.items())
        for index, bits in input_bits(graph, found).items()
    }
    return outcomes, keys
