// Estimates cold latency in one pass over the hops, without running any code.
#pragma once

#include "control.hpp"
#include "node.hpp"
#include "plan.hpp"

namespace search {

// How long a hop's sender and its receiver work before it, since their last transfer.
using Delays = std::array<float, 2>;

// One run of a hop. For the sender and the receiver: its meeting before, and when it arrived.
struct Meeting {
    int hop;
    double end;
    std::array<int, 2> previous;
    std::array<double, 2> arrival;
};

class Timer {
  public:
    explicit Timer(const Problem& problem);

    // Where two nodes meet within `blur` nanoseconds, both count a little. That lets the search
    // feel progress on one of many paths that are all nearly critical. If `diary` is given, it
    // gets every meeting.
    double latency(const Plan& plan, const std::vector<Delays>& delays,
                   const PerCell<NodeCost>& nodes, float blur, std::vector<Meeting>* diary);

    // Hops timed so far, a measure of work.
    int64_t work() const { return work_; }

  private:
    void run(std::span<const int> sequence);
    void run_block(int block);

    std::vector<Phrase> phrases_;
    std::vector<int> sequence_;
    std::vector<std::vector<std::pair<Cell, float>>> tails_;
    PerCell<double> clocks_{};
    const Plan* plan_ = nullptr;
    const std::vector<Delays>* delays_ = nullptr;
    std::vector<Meeting>* diary_ = nullptr;
    PerCell<int> last_meeting_{};
    double blur_ = 0;
    int64_t work_ = 0;
};

}  // namespace search
