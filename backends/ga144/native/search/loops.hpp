// Loop trees: the order in which blocks run, in a size that does not depend on any trip count.
#pragma once

#include <functional>
#include <vector>

#include "grid.hpp"

namespace search {

// A leaf, or a loop over `body`. The first of its `count` turns starts at item `entry`, which
// spells "a b a b a" without a second copy of a.
template <typename Item>
struct LeafOrLoop {
    int leaf = kNone;
    std::vector<Item> body = {};
    int count = 0;
    int entry = 0;

    bool is_loop() const { return leaf == kNone; }
    bool operator==(const LeafOrLoop&) const = default;
};

struct LoopItem : LeafOrLoop<LoopItem> {};
using LoopTree = std::vector<LoopItem>;

// An item in a table where equal items are one, and a body is a list of places in that table.
using Phrase = LeafOrLoop<int>;

// The runs of all leaves together, so that no count or product of counts overflows.
constexpr int kMostRuns = 1 << 30;

// Visits each leaf as it is written, with how often it runs there. Needs loops without entries.
// Throws `std::invalid_argument` if a count is under 2, or a nest runs more than `kMostRuns` times.
void for_each_leaf(const LoopTree& tree, const std::function<void(int leaf, int runs)>& visit);

// The same order of the leaves that `keep` accepts, in as few loops as merging gives: empty loops
// go, a loop that holds only a loop becomes one, and a loop takes in the neighbours that continue
// it. Needs loops without entries, and makes no loop where there was none.
LoopTree simplified(const LoopTree& tree, const std::function<bool(int leaf)>& keep);
LoopTree simplified(const LoopTree& tree);

// The shortest tree that, repeated for ever, does what `tree` repeated for ever does.
LoopTree one_period(LoopTree tree);

// The table that `find_loops` starts from, in which phrase `i` is leaf `i`.
std::vector<Phrase> leaf_phrases(int leaves);

// Rewrites a tree as phrases, with its own loops and with those that it finds among their items.
std::vector<int> find_loops(const LoopTree& tree, std::vector<Phrase>& phrases);

}  // namespace search
