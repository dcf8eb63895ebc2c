#include "place/criticality.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "place/order.hpp"
#include "place/random.hpp"

namespace search {

namespace {

// Adds `amount`, spread evenly over a stretch of a cycle. Times are in phases.
void spread(Load& load, double from, double length, double amount) {
    length = std::min<double>(length, kPhases);
    const double start = from - std::floor(from / kPhases) * kPhases;
    for (int i = static_cast<int>(start); i < start + length; ++i) {
        const double overlap = std::min(start + length, i + 1.0) - std::max<double>(start, i);
        load[i % kPhases] += static_cast<float>(amount * overlap / length);
    }
}

}  // namespace

Criticality::Criticality(const Problem& problem, const Tuning& tuning)
    : loads(problem.atoms.size()),
      departures(problem.atoms.size()),
      hot_of_block(problem.blocks(), kNone),
      problem_(problem),
      tuning_(tuning),
      first_atom_(problem.blocks() + 1, 0),
      last_write_(problem.variables, kNone),
      laps_({{1}}),
      typical_(problem.atoms.size(), kNone) {
    for (const auto& consumers : problem.consumers) weights.emplace_back(consumers.size(), 0.0f);
    for (const Atom& atom : problem.atoms) ++first_atom_[atom.block + 1];
    std::partial_sum(first_atom_.begin(), first_atom_.end(), first_atom_.begin());
    phrases_ = leaf_phrases(problem.blocks());
    for (const auto* part : {&problem.session, &problem.block}) {
        unroll(find_loops(simplified(*part), phrases_), 1);
    }
}

void Criticality::unroll(std::span<const int> sequence, double turns) {
    for (const int index : sequence) {
        const Phrase& phrase = phrases_[index];
        if (phrase.leaf != kNone) {
            add_block(phrase.leaf);
            continue;
        }
        const int count = std::min(
            phrase.count, runs_.size() < tuning_.most_unrolled_atoms ? tuning_.unrolled_turns : 1);
        for (int turn = 0; turn < count; ++turn) {
            const bool typical = turn == std::min(tuning_.typical_turn, count - 1);
            laps_.push_back({turns * (typical ? phrase.count - count + 1 : 1)});
            const int entry = turn == 0 && count > 1 ? phrase.entry : 0;
            unroll(std::span(phrase.body).subspan(entry), laps_.back().turns);
        }
        laps_.push_back({turns});
    }
}

void Criticality::add_block(int block) {
    const int offset = static_cast<int>(runs_.size()) - first_atom_[block];
    const int lap = static_cast<int>(laps_.size()) - 1;
    for (int index = first_atom_[block]; index < first_atom_[block + 1]; ++index) {
        const Atom& atom = problem_.atoms[index];
        const int run = offset + index;
        runs_.push_back({index, lap});
        laps_[lap].work += atom_time(problem_, atom);
        int& typical = typical_[index];
        if (typical == kNone || laps_[runs_[typical].lap].turns < laps_[lap].turns) typical = run;
        for (const int value : atom.inputs) {
            const std::vector<int>& consumers = problem_.consumers[value];
            const auto use = std::ranges::find(consumers, index) - consumers.begin();
            edges_.push_back(
                {offset + problem_.producer[value], run, value, static_cast<int>(use)});
        }
        if (atom.role == Role::Write) last_write_[atom.subject] = run;
        if (atom.role == Role::Read && last_write_[atom.subject] != kNone) {
            edges_.push_back({last_write_[atom.subject], run});
        }
    }
}

void Criticality::schedule(const std::vector<Cell>& cell_of_group) {
    for (Run& run : runs_) run.start = 0;
    for (Edge& edge : edges_) {
        const Atom& from = problem_.atoms[runs_[edge.from].atom];
        const Atom& to = problem_.atoms[runs_[edge.to].atom];
        const int hops = distance(cell_of_group[from.group], cell_of_group[to.group]);
        edge.time = edge.value == kNone ? 0 : atom_time(problem_, from) + travel_time(hops);
        runs_[edge.to].start = std::max(runs_[edge.to].start, runs_[edge.from].start + edge.time);
    }
    for (Lap& lap : laps_) lap.length = 0;
    double frontier = 0;
    for (const Run& run : runs_) {
        laps_[run.lap].length += std::max(0.0, run.start - frontier);
        frontier = std::max(frontier, run.start);
    }
    total = 0;
    for (Lap& lap : laps_) {
        lap.length = std::max(lap.length, 1 + lap.work / tuning_.most_parallelism);
        total += lap.length * lap.turns;
    }
    for (Run& run : runs_) run.slack = frontier - run.start;
    for (auto edge = edges_.rbegin(); edge != edges_.rend(); ++edge) {
        Run& from = runs_[edge->from];
        const Run& to = runs_[edge->to];
        from.slack = std::min(from.slack, to.slack + to.start - from.start - edge->time);
    }
}

// One unit of criticality flows back from the end, splitting by how late each input is.
void Criticality::weigh_edges() {
    const auto lateness = [&](const Edge& edge) {
        return rough_exp((runs_[edge.from].start + edge.time - runs_[edge.to].start) /
                         tuning_.softness);
    };
    std::vector<double> inflow(runs_.size(), 0);
    for (const Edge& edge : edges_) inflow[edge.to] += lateness(edge);
    double paths = 0;
    for (Run& run : runs_) {
        const bool last = problem_.atoms[run.atom].outputs.empty();
        paths += run.criticality = last ? rough_exp(-run.slack / tuning_.softness) : 0;
    }
    for (const Edge& edge : edges_) paths -= std::exchange(runs_[edge.from].criticality, 0);

    const double keep = std::exchange(first_, false) ? 0 : tuning_.inertia;
    for (std::vector<float>& uses : weights) {
        for (float& weight : uses) weight *= static_cast<float>(keep);
    }
    for (auto edge = edges_.rbegin(); edge != edges_.rend(); ++edge) {
        const Run& to = runs_[edge->to];
        const double share = to.criticality * lateness(*edge) / inflow[edge->to];
        runs_[edge->from].criticality += share;
        if (edge->value == kNone) continue;
        const Lap& lap = laps_[to.lap];
        const int block = problem_.atoms[to.atom].block;
        const double matters =
            problem_.goal == Goal::Latency
                ? share / std::max(paths, 1e-9) + tuning_.least_criticality / lap.parallelism()
                : problem_.weights[block] / problem_.runs[block] / 2;
        weights[edge->value][edge->use] += static_cast<float>((1 - keep) * lap.turns * matters);
    }
}

void Criticality::choose_hot_laps() {
    const auto lap_of = [&](int block) { return runs_[typical_[first_atom_[block]]].lap; };
    std::vector<double> turns(laps_.size(), 0);
    std::vector<int> order;
    for (int block = kFlagBlock + 1; block < problem_.blocks(); ++block) {
        if (turns[lap_of(block)] == 0) order.push_back(lap_of(block));
        turns[lap_of(block)] = std::max<double>(turns[lap_of(block)], problem_.weights[block]);
    }
    const auto time = [&](int lap) { return laps_[lap].length * turns[lap]; };
    std::ranges::stable_sort(order, std::greater{}, time);
    hottest_runs = turns[order[0]];
    std::ranges::fill(hot_of_block, kNone);
    hot_laps = 0;
    for (const int index : order) {
        if (hot_laps == kHotLaps || time(index) < tuning_.least_hot_share * total) break;
        for (int block = kFlagBlock + 1; block < problem_.blocks(); ++block) {
            if (lap_of(block) == index) hot_of_block[block] = hot_laps;
        }
        // Delays on paths that run side by side do not add up.
        const double weight = turns[index] / hottest_runs / laps_[index].parallelism();
        const double phase = laps_[index].length / kPhases;
        hot[hot_laps++] = {static_cast<float>(phase),
                           static_cast<float>(tuning_.overrun_weight * weight / phase)};
    }
}

void Criticality::spread_loads() {
    for (size_t atom = 0; atom < problem_.atoms.size(); ++atom) {
        const Run& run = runs_[typical_[atom]];
        const double phase = laps_[run.lap].length / kPhases;
        const double time = atom_time(problem_, problem_.atoms[atom]);
        loads[atom] = departures[atom] = {};
        spread(loads[atom], run.start / phase, (time + run.slack) / phase, time);
        spread(departures[atom], (run.start + time) / phase, (travel_time(1) + run.slack) / phase,
               1);
    }
}

// For the other goals it does not matter when work is done. The period wants it spread evenly.
void Criticality::even_out_loads() {
    total = 0;
    for (size_t index = 0; index < problem_.atoms.size(); ++index) {
        const Atom& atom = problem_.atoms[index];
        const float runs = problem_.weights[atom.block];
        departures[index].fill(runs / kPhases);
        loads[index].fill(runs / kPhases * atom_time(problem_, atom));
        total += runs * atom_time(problem_, atom);
        hottest_runs = std::max<double>(hottest_runs, runs);
    }
    if (problem_.goal != Goal::Period) return;
    hot_laps = 1;
    std::ranges::fill(hot_of_block, 0);
    hot[0] = {0, static_cast<float>(tuning_.overrun_weight * tuning_.most_parallelism / total /
                                    hottest_runs)};
}

void Criticality::update(const std::vector<Cell>& cell_of_group) {
    schedule(cell_of_group);
    weigh_edges();
    if (problem_.goal != Goal::Latency) return even_out_loads();
    choose_hot_laps();
    spread_loads();
}

}  // namespace search
