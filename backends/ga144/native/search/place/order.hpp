// A first order for placed atoms, by list scheduling on estimated times.
#pragma once

#include <vector>

#include "place/placement.hpp"

namespace search {

// Estimated nanoseconds for an atom with its share of stack shuffling, and for a value's journey.
float atom_time(const Problem& problem, const Atom& atom);
constexpr float travel_time(int hops) { return hops == 0 ? 0 : 10 + 9 * static_cast<float>(hops); }

struct OrderStyle {
    // How far to prefer finishing one result before starting the next, which needs few live
    // values, over starting whatever is ready, which keeps nodes busy.
    float depth_first;
    bool backwards;  // schedule from the results, so that everything runs as late as it can
};

// When each atom starts in its block. An atom starts strictly after all that it depends on.
std::vector<double> order_atoms(const Problem& problem, const Placement& placement,
                                OrderStyle style);

}  // namespace search
