#include "place/order.hpp"

#include <algorithm>

namespace search {

namespace {

constexpr float kShuffleTime = 4;
constexpr float kPortTime = 9;

using Edges = std::vector<std::vector<int>>;

// Numbers atoms so that each follows straight after what it needs, longest chain first.
std::vector<int> depth_first_ranks(const Problem& problem, Edges needs, const Edges& feeds) {
    const int count = static_cast<int>(problem.atoms.size());
    std::vector<float> height(count, 0);
    for (int atom = 0; atom < count; ++atom) {
        std::ranges::stable_sort(needs[atom], std::greater{}, [&](int a) { return height[a]; });
        height[atom] = atom_time(problem, problem.atoms[atom]) +
                       (needs[atom].empty() ? 0 : height[needs[atom][0]]);
    }
    std::vector<int> ranks(count, kNone);
    std::vector<std::pair<int, size_t>> path;
    int next_rank = 0;
    for (int root = 0; root < count; ++root) {
        if (feeds[root].empty()) path.emplace_back(root, 0);
        while (!path.empty()) {
            const auto [atom, done] = path.back();
            if (done == needs[atom].size()) {
                ranks[atom] = next_rank++;
                path.pop_back();
                continue;
            }
            ++path.back().second;
            if (ranks[needs[atom][done]] == kNone) path.emplace_back(needs[atom][done], 0);
        }
    }
    return ranks;
}

}  // namespace

float atom_time(const Problem& problem, const Atom& atom) {
    return kShuffleTime + (atom.role == Role::Compute ? problem.snippets[atom.subject].time : 0);
}

std::vector<double> order_atoms(const Problem& problem, const Placement& placement,
                                OrderStyle style) {
    const int count = static_cast<int>(problem.atoms.size());
    Edges needs(count), feeds(count);
    for (int atom = 0; atom < count; ++atom) {
        for (const int value : problem.atoms[atom].inputs) {
            needs[atom].push_back(problem.producer[value]);
        }
        for (const int earlier : problem.atoms[atom].after) needs[atom].push_back(earlier);
        for (const int earlier : needs[atom]) feeds[earlier].push_back(atom);
    }
    const std::vector<int> ranks = depth_first_ranks(problem, needs, feeds);
    const Edges& inward = style.backwards ? feeds : needs;
    const Edges& outward = style.backwards ? needs : feeds;
    const double sign = style.backwards ? -1 : 1;
    const auto cell_of = [&](int atom) {
        return placement.cell_of_group[problem.atoms[atom].group];
    };

    std::vector<double> times(count, 0), ready(count, 0);
    std::vector<size_t> waiting(count);
    std::vector<std::vector<int>> candidates(problem.blocks());
    for (int atom = 0; atom < count; ++atom) {
        waiting[atom] = inward[atom].size();
        if (waiting[atom] == 0) candidates[problem.atoms[atom].block].push_back(atom);
    }
    for (std::vector<int>& pool : candidates) {
        PerCell<double> clocks{};
        const auto start_of = [&](int atom) {
            return std::max(ready[atom], clocks[cell_of(atom)]);
        };
        while (!pool.empty()) {
            const auto best = std::ranges::min_element(pool, {}, [&](int atom) {
                return start_of(atom) + sign * ranks[atom] * (style.depth_first + 1e-3);
            });
            const int atom = *best;
            pool.erase(best);
            const Cell cell = cell_of(atom);
            const auto remote = [&](int other) { return cell_of(other) != cell; };
            const double start = start_of(atom);
            clocks[cell] = start + atom_time(problem, problem.atoms[atom]) +
                           kPortTime * (std::ranges::count_if(needs[atom], remote) +
                                        std::ranges::any_of(feeds[atom], remote));
            times[atom] = style.backwards ? -clocks[cell] : start;
            for (const int next : outward[atom]) {
                const double arrival = clocks[cell] + travel_time(distance(cell, cell_of(next)));
                ready[next] = std::max(ready[next], arrival);
                if (--waiting[next] == 0) pool.push_back(next);
            }
        }
    }
    // A variable is best left where it is until something wants it.
    for (int atom = 0; atom < count; ++atom) {
        if (problem.atoms[atom].role != Role::Read) continue;
        double latest = 1e9;
        for (const int next : feeds[atom]) {
            const int hops = distance(cell_of(atom), cell_of(next));
            latest = std::min(latest, times[next] - 1 - travel_time(hops));
        }
        if (!feeds[atom].empty()) times[atom] = std::max(times[atom], latest);
    }
    return times;
}

}  // namespace search
