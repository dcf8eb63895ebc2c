// Estimates cold latency in one pass over the hops, without running any code.
//
// The same pass bounds the time between blocks. A node's *span* runs from its first work on a block
// to its last; blocks that start the longest span apart never find a node busy.
#pragma once

#include "codegen/node.hpp"
#include "place/plan.hpp"

namespace search {

// One run of a hop. For the sender and the receiver: its rendezvous before, and when it arrived.
struct Rendezvous {
    int hop;
    double end;
    std::array<int, 2> previous;
    std::array<double, 2> arrival;
};

class Timer {
  public:
    Timer(const Problem& problem, const Tuning& tuning, const ChipPlan& plan);

    // Takes in the delays of a node, in place of those of `old`.
    void publish(Cell cell, const NodeCost& cost, const NodeCost& old);

    // Where two nodes meet within `blur` nanoseconds, both count a little. That lets the search
    // feel progress on one of many paths that are all nearly critical. If `trace` is given, it
    // gets every rendezvous.
    double latency(float blur, std::vector<Rendezvous>* trace);

    const PerCell<double>& spans() const { return spans_; }

    // Hops timed so far, a measure of work.
    int64_t work() const { return work_; }

  private:
    // Half the search is spent here, and integers make its chain of dependent steps short.
    using Ticks = int64_t;

    // A hop's sender and receiver, and how long each works before it since its last transfer.
    struct Hop {
        std::array<uint8_t, 2> cells{};
        std::array<int32_t, 2> delays{};
    };

    void choose_timed_turns(int most_turns, int64_t most_blocks);
    void run(std::span<const int> sequence);
    template <bool kTakesNotes>
    void run_block(int block);
    void skip_turns(int turns, const PerCell<Ticks>& before, bool after_first);
    void note(int hop, std::array<Ticks, 2> arrivals, Ticks end);
    double period();

    const Goal goal_;
    const ChipPlan& plan_;
    std::vector<Phrase> phrases_;
    std::vector<int> timed_turns_;  // by phrase
    std::vector<int> sequence_;
    std::vector<Hop> hops_;              // by event
    std::vector<PerCell<Ticks>> tails_;  // by block

    PerCell<Ticks> clocks_{};
    Ticks blur_ = 0;
    std::vector<Rendezvous>* trace_ = nullptr;
    PerCell<int> last_rendezvous_{};
    PerCell<double> starts_{};
    PerCell<double> spans_{};
    int64_t work_ = 0;
};

}  // namespace search
