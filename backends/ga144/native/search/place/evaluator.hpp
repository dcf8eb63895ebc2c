// Scores a plan by its real code, compiling again only the nodes that an edit touched.
#pragma once

#include "place/estimator.hpp"
#include "place/timing.hpp"

namespace search {

struct Score {
    double latency = 0;  // or the period, if that is the goal
    double busy = 0;
    int nodes = 0;
    int words = 0;
    int overflow = 0;  // words past the 64th, over all nodes
    float crowding = 0;
};

class Evaluator {
  public:
    Evaluator(const Problem& problem, const Tuning& tuning, ChipPlan& plan);

    const PerCell<int>& words() const { return words_; }
    int64_t work() const;

    // From now on estimates code, or compiles it again. Every node must then be recompiled.
    void set_estimating(bool estimating);
    // Everything but the latency, which costs a pass over the whole plan.
    Score recompile(const std::vector<Cell>& cells);
    double latency(float blur) { return timer_.latency(blur, nullptr); }
    // Overflow that stays in one node grows dearer there, until it pays to pass it on to a node
    // that may find room. Each history cost fades by `fading`. The score must then be taken again.
    void update_history(float growth, float fading);
    void keep() { changed_.clear(); }
    // Call after the plan itself is back as it was.
    void undo();

    // Sets keys to the times at which events happen, keeping each node's order. An event that
    // then moves to another node lands among those that run at the same time.
    void rekey();
    // Straight after `rekey`: adds the events of one of the paths that decide the latency.
    void trace_critical_path(Random& random, std::vector<int>& events) const;

    NodeImage image(Cell cell);

  private:
    void compile(Cell cell, NodeCost& cost);
    void publish(Cell cell);
    void note_slack();
    void rekey_atoms(Cell cell);
    void trace_slow_nodes(Random& random, std::vector<int>& events) const;

    const Problem& problem_;
    const Tuning& tuning_;
    ChipPlan& plan_;
    NodeCompiler compiler_;
    CodeEstimator estimator_;
    Timer timer_;
    bool estimating_ = false;
    PerCell<float> scales_{};
    PerCell<float> history_{};
    NodeJob job_;
    PerCell<NodeCost> costs_;
    PerCell<NodeCost> spares_;
    PerCell<int> words_{};
    std::vector<Cell> changed_;
    std::vector<Rendezvous> trace_;
    int64_t work_ = 0;
};

}  // namespace search
