#include "urgency.hpp"

#include <algorithm>
#include <numeric>

#include "order.hpp"
#include "random.hpp"

namespace search {

namespace {

// Paths shorter than the longest by this share of it still count for a third.
constexpr double kSoftness = 0.06;
// Any transfer holds up the nodes that it passes, whether or not its own value is urgent.
constexpr double kFloor = 1;
constexpr double kMemory = 0.7;
constexpr double kLeastShare = 0.04;
constexpr double kOverrunWeight = 4;

struct Span {
    double longest = 1;
    double work = 0;
    double paths = 0;
    double parallelism() const { return std::max(1.0, work / longest); }
};

}  // namespace

Urgency::Urgency(const Problem& problem)
    : loads(problem.atoms.size()),
      ready_phase(problem.atoms.size()),
      hot_of_block(problem.blocks(), kNone),
      problem_(problem) {
    for (const auto& consumers : problem.consumers) weights.emplace_back(consumers.size(), 0.0f);
}

void Urgency::update(const std::vector<Cell>& cell_of_group) {
    const std::vector<Atom>& atoms = problem_.atoms;
    const int count = static_cast<int>(atoms.size());
    const auto each_edge = [&](int from, auto visit) {
        for (const int value : atoms[from].outputs) {
            for (size_t i = 0; i < problem_.consumers[value].size(); ++i) {
                const int to = problem_.consumers[value][i];
                const int hops =
                    distance(cell_of_group[atoms[from].group], cell_of_group[atoms[to].group]);
                visit(to, atom_time(problem_, atoms[from]) + travel_time(hops), weights[value][i]);
            }
        }
    };
    // The longest way to each atom's start, and from its start to the end of its block.
    std::vector<double> head(count, 0), tail(count, 0);
    std::vector<Span> spans(problem_.blocks());
    for (int atom = 0; atom < count; ++atom) {
        each_edge(atom, [&](int to, double time, float) {
            head[to] = std::max(head[to], head[atom] + time);
        });
    }
    for (int atom = count - 1; atom >= 0; --atom) {
        tail[atom] = atom_time(problem_, atoms[atom]);
        each_edge(atom, [&](int to, double time, float) {
            tail[atom] = std::max(tail[atom], time + tail[to]);
        });
        Span& span = spans[atoms[atom].block];
        span.longest = std::max(span.longest, tail[atom]);
        span.work += atom_time(problem_, atoms[atom]);
    }

    // One unit of blame flows back from the block's end, splitting by how late each input is.
    const auto lateness = [&](int atom, double slack) {
        return rough_exp(-slack / (kSoftness * spans[atoms[atom].block].longest));
    };
    std::vector<double> blame(count, 0), inflow(count, 0);
    for (int atom = 0; atom < count; ++atom) {
        Span& span = spans[atoms[atom].block];
        each_edge(atom, [&](int to, double time, float) {
            inflow[to] += lateness(to, head[to] - head[atom] - time);
        });
        if (!atoms[atom].outputs.empty()) continue;
        blame[atom] = lateness(atom, span.longest - head[atom] - tail[atom]);
        span.paths += blame[atom];
    }
    for (int atom = count - 1; atom >= 0; --atom) {
        const Span& span = spans[atoms[atom].block];
        if (atoms[atom].outputs.empty()) blame[atom] /= span.paths;
        each_edge(atom, [&](int to, double time, float& weight) {
            const double share =
                blame[to] * lateness(to, head[to] - head[atom] - time) / inflow[to];
            blame[atom] += share;
            const double now =
                problem_.runs[atoms[atom].block] * (share + kFloor / span.parallelism());
            weight = static_cast<float>(first_ ? now : kMemory * weight + (1 - kMemory) * now);
        });
    }
    first_ = false;

    std::vector<int> blocks(problem_.blocks());
    std::iota(blocks.begin(), blocks.end(), 0);
    const auto total = [&](int block) { return spans[block].longest * problem_.runs[block]; };
    std::ranges::stable_sort(blocks, std::greater{}, total);
    latency = 0;
    for (const int block : blocks) latency += total(block);
    hottest_runs = problem_.runs[blocks[0]];
    hot_blocks = 0;
    for (const int block : blocks) {
        const bool matters = hot_blocks < kHotBlocks && total(block) > kLeastShare * latency;
        hot_of_block[block] = matters ? hot_blocks++ : kNone;
        if (!matters) continue;
        // Delays on paths that run side by side do not add up.
        const double weight = problem_.runs[block] / hottest_runs / spans[block].parallelism();
        const double phase = spans[block].longest / kPhases;
        hot[hot_of_block[block]] = {static_cast<float>(phase),
                                    static_cast<float>(kOverrunWeight * weight / phase)};
    }
    for (int atom = 0; atom < count; ++atom) {
        const double longest = spans[atoms[atom].block].longest;
        const double phase = longest / kPhases;
        const double time = atom_time(problem_, atoms[atom]);
        const double latest_end = longest - tail[atom] + time;
        for (int i = 0; i < kPhases; ++i) {
            const double overlap =
                std::min(latest_end, phase * (i + 1)) - std::max(head[atom], phase * i);
            loads[atom][i] =
                static_cast<float>(time * std::max(0.0, overlap) / (latest_end - head[atom]));
        }
        const double likely_end = (head[atom] + time + latest_end) / 2;
        ready_phase[atom] = std::min(kPhases - 1, static_cast<int>(likely_end / phase));
    }
}

}  // namespace search
