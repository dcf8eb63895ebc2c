// A plan as plain numbers, which can be stored, moved across the chip, and taken up again.
#pragma once

#include "place/plan.hpp"

namespace search {

// An atom, or else a hop of a value: (atom, value, from, to, hints), with kNone for the other.
using RecordedEvent = std::array<int, 5>;

struct PlanRecord {
    std::vector<RecordedEvent> events;  // in an order in which they can run
    std::vector<int> stacked;           // the variables that prefer the stack
    std::vector<int> node_hints;        // by cell
};

PlanRecord record_of(const Problem& problem, const ChipPlan& plan);

// Trusts nothing but `problem`: throws `std::invalid_argument` unless this is a sound plan of it.
// The placement's own cells of groups are ignored.
ChipPlan plan_of(const Problem& problem, const Tuning& tuning, Placement placement,
                 const PlanRecord& record);

}  // namespace search
