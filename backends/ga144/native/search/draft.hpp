// Guesses a node's size and delays from its agenda, ten times faster than compiling it. The guess
// sees what decides a layout: ports that must be switched to, and values that lie deep.
#pragma once

#include "node.hpp"
#include "plan.hpp"

namespace search {

class Drafter {
  public:
    explicit Drafter(const Problem& problem);

    // `scale` corrects the size by what the node's real code last came to.
    void estimate(const Plan& plan, Cell cell, float scale, NodeCost& cost);

  private:
    class Pass;

    const Problem& problem_;
    std::vector<int> uses_;    // by value: still to come in this node
    std::vector<int> stamps_;  // by snippet, then by table: the last estimate that counted it
    int stamp_ = 0;
};

}  // namespace search
