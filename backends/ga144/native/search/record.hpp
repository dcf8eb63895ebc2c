// A plan as plain numbers, which can be stored, moved across the chip, and taken up again.
#pragma once

#include "plan.hpp"

namespace search {

// An atom, or else a hop of a value: (atom, value, from, to, hints), with kNone for the other.
using Entry = std::array<int, 5>;

struct Record {
    std::vector<Entry> events;    // in an order in which they can run
    std::vector<int> stacked;     // the variables that prefer the stack
    std::vector<int> node_hints;  // by cell
};

Record record_of(const Problem& problem, const Plan& plan);

// Trusts nothing but `problem`: throws `std::invalid_argument` unless this is a sound plan of it.
// The placement's own cells of groups are ignored.
Plan plan_of(const Problem& problem, Placement placement, const Record& record);

}  // namespace search
