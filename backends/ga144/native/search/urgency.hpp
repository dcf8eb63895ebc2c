// How much each part of a placement matters to the latency, before there is any code to time.
#pragma once

#include <vector>

#include "problem.hpp"

namespace search {

constexpr int kPhases = 8;     // a block's run is cut into this many stretches of time
constexpr int kHotBlocks = 4;  // for the few blocks that take most of it
using Load = std::array<float, kPhases>;

class Urgency {
  public:
    explicit Urgency(const Problem& problem);

    // Blends in what the placement now suggests, so that the weights do not swing.
    void update(const std::vector<Cell>& cell_of_group);

    struct HotBlock {
        float phase_length = 1;
        float price = 0;  // of the square of the time by which a node's work overruns a phase
    };

    // For each value and each of its consumers: what a nanosecond on the way adds to the latency.
    std::vector<std::vector<float>> weights;
    std::vector<Load> loads;        // when in its block each atom is likely to run
    std::vector<int> ready_phase;   // when its results are likely to travel
    std::vector<int> hot_of_block;  // an index into `hot`, or kNone
    std::array<HotBlock, kHotBlocks> hot{};
    int hot_blocks = 0;
    double latency = 0;
    double hottest_runs = 1;

  private:
    const Problem& problem_;
    bool first_ = true;
};

}  // namespace search
