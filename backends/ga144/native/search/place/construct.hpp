// Builds a plan that fits by construction, for the annealer to improve.
//
// Atoms are placed one at a time, each with the routes that bring its inputs. After each, the nodes
// that changed are compiled, and the step stands only if all of them still fit. So every partial
// plan fits, and the only way to fail is to run out of room.
#pragma once

#include <optional>

#include "place/plan.hpp"

namespace search {

// Each atom goes as near to its place in `wish` as there is room.
std::optional<ChipPlan> construct(const Problem& problem, const Tuning& tuning,
                                  const Placement& wish, uint64_t seed);

}  // namespace search
