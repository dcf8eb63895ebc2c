// How much each part of a placement matters to the goal, before there is any code to time.
//
// It times the blocks as they follow one another, each loop for a few turns, as if no node were
// ever busy. So it sees which values a loop waits for, and which run ahead of it.
#pragma once

#include <span>
#include <vector>

#include "place/tuning.hpp"
#include "problem.hpp"

namespace search {

constexpr int kPhases = 8;   // a lap is cut into this many stretches of time
constexpr int kHotLaps = 4;  // for the few laps that take most of it
using Load = std::array<float, kPhases>;

class Criticality {
  public:
    Criticality(const Problem& problem, const Tuning& tuning);

    // Blends in what the placement now suggests, so that the weights do not swing.
    void update(const std::vector<Cell>& cell_of_group);

    struct HotLap {
        float phase_length = 1;
        float price = 0;  // of the square of the time by which a node's work overruns a phase
    };

    // For each value and each of its consumers: what a nanosecond on the way adds to the goal.
    std::vector<std::vector<float>> weights;
    std::vector<Load> loads;        // when in its lap each atom is likely to run
    std::vector<Load> departures;   // and its results to travel; this sums to 1
    std::vector<int> hot_of_block;  // an index into `hot`, or kNone
    std::array<HotLap, kHotLaps> hot{};
    int hot_laps = 0;
    double total = 0;  // the estimate of the goal
    double hottest_runs = 1;

  private:
    // A turn of an innermost loop, or a stretch between loops.
    struct Lap {
        double turns;  // that it stands for
        double length = 0;
        double work = 0;
        double parallelism() const { return std::max(1.0, work / length); }
    };
    // One run of an atom.
    struct Run {
        int atom;
        int lap;
        double start = 0;
        double slack = 0;
        double criticality = 0;  // its share of the paths that decide the latency
    };
    // Within a block, `use` says which of the value's consumers it leads to.
    struct Edge {
        int from;
        int to;
        int value = kNone;
        int use = 0;
        double time = 0;
    };

    void unroll(std::span<const int> sequence, double turns);
    void add_block(int block);
    void schedule(const std::vector<Cell>& cell_of_group);
    void weigh_edges();
    void choose_hot_laps();
    void spread_loads();
    void even_out_loads();

    const Problem& problem_;
    const Tuning& tuning_;
    std::vector<Phrase> phrases_;
    std::vector<int> first_atom_;  // of each block
    std::vector<int> last_write_;  // by variable, while unrolling
    std::vector<Lap> laps_;
    std::vector<Run> runs_;
    std::vector<Edge> edges_;   // in the order of the runs that they lead to
    std::vector<int> typical_;  // by atom: its run that stands for most turns
    bool first_ = true;
};

}  // namespace search
