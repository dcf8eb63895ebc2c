// Guesses a node's size and delays from its schedule, ten times faster than compiling it. The guess
// sees what decides a layout: ports that must be switched to, and values that lie deep.
#pragma once

#include "codegen/node.hpp"
#include "place/plan.hpp"

namespace search {

class CodeEstimator {
  public:
    CodeEstimator(const Problem& problem, const Tuning& tuning);

    // `scale` corrects the size by what the node's real code last came to.
    void estimate(const ChipPlan& plan, Cell cell, float scale, NodeCost& cost);

  private:
    class Pass;

    const Problem& problem_;
    const Tuning& tuning_;
    std::vector<int> uses_;    // by value: still to come in this node
    std::vector<int> stamps_;  // by snippet, then by table: the last estimate that counted it
    int stamp_ = 0;
};

}  // namespace search
