// Carries each value from its producer to its consumers along a tree of hops.
#pragma once

#include "plan.hpp"

namespace search {

// When new hops run, between the value being ready and its being needed.
enum class Haste : uint8_t { Eager, Lazy, Parked, Between };
constexpr int kHastes = 4;

class Router {
  public:
    // `words` says how full each node is, so that routes keep clear of full and of idle ones.
    Router(Editor& editor, Random& random, const PerCell<int>& words)
        : editor_(editor), plan_(editor.plan()), random_(random), words_(words) {}

    // Drops the hops that lead nowhere and adds those missing. False if banks bar the way.
    bool mend(int value, Haste haste);
    // Removes a hop and all that it feeds.
    void cut(int hop);
    // Keeps what it can of a route whose producer has just left `old_source`.
    void follow_producer(int value, Cell old_source);
    // Brings the flag to the nodes that now have session work, and only to those.
    bool mend_flag();
    // Keeps new routes from passing through a cell, until it is called with kNone.
    void shun(Cell cell) { shunned_ = cell; }

  private:
    struct Sink {
        Cell cell;
        double needed;
    };

    void find_sinks(int value);
    void prune(int value);
    bool find_path(int value, Cell sink);
    void lay_path(int value, const Sink& sink, Haste haste);
    double ready(int value, Cell cell) const;
    float toll(Cell cell);

    Editor& editor_;
    const Plan& plan_;
    Random& random_;
    const PerCell<int>& words_;
    Cell shunned_ = kNone;
    std::vector<Sink> sinks_;
    std::vector<Cell> tree_;
    std::vector<Cell> path_;
    std::vector<std::pair<float, Cell>> frontier_;
};

}  // namespace search
