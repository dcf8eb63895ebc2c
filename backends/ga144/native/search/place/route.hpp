// Carries each value from its producer to its consumers along a tree of hops.
#pragma once

#include "place/plan.hpp"

namespace search {

// When new hops run, between the value being ready and its being needed.
// `Careful` tries several times, and takes the one that seems to be in nobody's way.
enum class HopTiming : uint8_t { Eager, Lazy, Parked, Between, Careful };
constexpr int kPlainTimings = 4;  // all but `Careful`

class Router {
  public:
    // `words` says how full each node is, so that routes keep clear of full and of idle ones.
    Router(const Tuning& tuning, Editor& editor, Random& random, const PerCell<int>& words)
        : tuning_(tuning), editor_(editor), plan_(editor.plan()), random_(random), words_(words) {}

    // Drops the hops that lead nowhere and adds those missing. False if banks bar the way.
    bool mend(int value, HopTiming timing);
    // Removes a hop and all that it feeds.
    void cut(int hop);
    // Keeps what it can of a route whose producer has just left `old_source`.
    void follow_producer(int value, Cell old_source);
    // Ends an edit: puts all in order, and brings the flag to the nodes that now need it.
    bool finish();
    // Keeps new routes from passing through a cell, until it is called with kNone.
    void shun(Cell cell) { shunned_ = cell; }

  private:
    struct Sink {
        Cell cell;
        double needed;
    };

    // When each hop of `path_` runs: `step` apart, with one longer wait on the way.
    struct Timetable {
        double first;
        double step;
        double wait;
        int parked_before;
        double key(int hop) const { return first + step * hop + (hop >= parked_before ? wait : 0); }
    };

    bool take_turns(Cell server);
    bool mend_flag();
    void find_sinks(int value);
    void prune(int value);
    bool find_path(int value, Cell sink);
    Timetable timetable(double first, double window, HopTiming timing);
    float harm(Cell cell, double key) const;
    void lay_path(int value, const Sink& sink, HopTiming timing);
    double ready(int value, Cell cell) const;
    float cell_cost(Cell cell);

    const Tuning& tuning_;
    Editor& editor_;
    const ChipPlan& plan_;
    Random& random_;
    const PerCell<int>& words_;
    Cell shunned_ = kNone;
    std::vector<Sink> sinks_;
    std::vector<Cell> tree_;
    std::vector<Cell> path_;
    std::vector<std::pair<float, Cell>> frontier_;
};

}  // namespace search
