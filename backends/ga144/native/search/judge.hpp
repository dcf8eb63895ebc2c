// Scores a plan by its real code, compiling again only the nodes that an edit touched.
#pragma once

#include "timing.hpp"

namespace search {

struct Score {
    double latency = 0;
    double busy = 0;
    int nodes = 0;
    int words = 0;
    int overflow = 0;  // words past the 64th, over all nodes
    float crowding = 0;
};

class Judge {
  public:
    Judge(const Problem& problem, Plan& plan);

    const PerCell<int>& words() const { return words_; }
    int64_t work() const;

    // Everything but the latency, which costs a pass over the whole plan.
    Score recompile(const std::vector<Cell>& cells);
    double latency(float blur) { return timer_.latency(plan_, delays_, costs_, blur, nullptr); }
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
    void rekey_atoms(Cell cell);

    const Problem& problem_;
    Plan& plan_;
    NodeCompiler compiler_;
    Timer timer_;
    NodeJob job_;
    PerCell<NodeCost> costs_;
    PerCell<NodeCost> spares_;
    PerCell<int> words_{};
    std::vector<Cell> changed_;
    std::vector<Delays> delays_;
    std::vector<Meeting> diary_;
    int64_t steps_compiled_ = 0;
};

}  // namespace search
