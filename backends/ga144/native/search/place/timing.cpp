#include "place/timing.hpp"

#include <algorithm>
#include <cmath>

namespace search {

namespace {

constexpr float kTicks = 256;  // in a nanosecond
constexpr double kNotStarted = -1;

constexpr int32_t ticks(float time) { return static_cast<int32_t>(time * kTicks + 0.5f); }
constexpr double nanoseconds(int64_t ticks) { return static_cast<double>(ticks) / kTicks; }

}  // namespace

Timer::Timer(const Problem& problem, const Tuning& tuning, const ChipPlan& plan)
    : goal_(problem.goal),
      plan_(plan),
      phrases_(leaf_phrases(problem.blocks())),
      tails_(problem.blocks()) {
    int64_t written = 0;
    for (const auto* part : {&problem.session, &problem.block}) {
        if (goal_ == Goal::Period && part == &problem.session) continue;
        sequence_.push_back(kFlagBlock);
        for (const int phrase : find_loops(simplified(*part), phrases_))
            sequence_.push_back(phrase);
        for_each_leaf(*part, [&](int, int) { ++written; });
    }
    choose_timed_turns(tuning.timed_turns, std::max(written, tuning.most_timed_blocks));
}

// Several turns at every level of a nest would take time exponential in its depth.
void Timer::choose_timed_turns(int most_turns, int64_t most_blocks) {
    std::vector<int64_t> blocks;  // that timing each phrase runs; a loop follows its body
    for (const Phrase& phrase : phrases_) {
        int64_t turn = phrase.is_loop() ? 0 : 1;
        int64_t skipped = 0;
        for (int i = 0; i < std::ssize(phrase.body); ++i) {
            turn += blocks[phrase.body[i]];
            if (i < phrase.entry) skipped = turn;
        }
        const int turns = std::clamp(phrase.count, 1, most_turns);
        const bool affordable = turns * turn - skipped <= most_blocks;
        timed_turns_.push_back(affordable ? turns : 1);
        blocks.push_back(affordable ? turns * turn - skipped : turn);
    }
}

void Timer::publish(Cell cell, const NodeCost& cost, const NodeCost& old) {
    for (const auto [block, time] : old.tails) tails_[block][cell] = 0;
    for (const auto [block, time] : cost.tails) tails_[block][cell] += ticks(time);
    hops_.resize(plan_.events.size());
    const std::vector<int>& schedule = plan_.schedules[cell];
    const bool host = plan_.placement.is_host(cell);
    for (size_t i = 0; i < schedule.size(); ++i) {
        const int side = plan_.events[schedule[i]].to == cell;
        hops_[schedule[i]].cells[side] = static_cast<uint8_t>(cell);
        hops_[schedule[i]].delays[side] = host ? 0 : ticks(cost.delays[i]);
    }
}

void Timer::note(int hop, std::array<Ticks, 2> arrivals, Ticks end) {
    const auto [cells, delays] = hops_[hop];
    for (const int side : {0, 1}) {
        if (starts_[cells[side]] != kNotStarted) continue;
        starts_[cells[side]] = nanoseconds(end - ticks(kTransferTime) - delays[side]);
    }
    if (trace_ == nullptr) return;
    const std::array previous = {last_rendezvous_[cells[0]], last_rendezvous_[cells[1]]};
    last_rendezvous_[cells[0]] = last_rendezvous_[cells[1]] = static_cast<int>(trace_->size());
    trace_->push_back(
        {hop, nanoseconds(end), previous, {nanoseconds(arrivals[0]), nanoseconds(arrivals[1])}});
}

template <bool kTakesNotes>
void Timer::run_block(int block) {
    // A tie costs a quarter of the blur, which fades as a parabola.
    constexpr int kFraction = 30;
    const Ticks blur = blur_;
    const int64_t curve = blur > 0 ? (int64_t{1} << kFraction) / (4 * blur) : 0;
    const Hop* const hops = hops_.data();
    for (const int index : plan_.hops[block]) {
        const auto& [cells, delays] = hops[index];
        const Ticks sender = clocks_[cells[0]] + delays[0];
        const Ticks receiver = clocks_[cells[1]] + delays[1];
        const Ticks later = std::max(sender, receiver);
        const Ticks closeness = std::max<Ticks>(0, blur - (later - std::min(sender, receiver)));
        const Ticks end =
            later + ticks(kTransferTime) + (closeness * closeness * curve >> kFraction);
        clocks_[cells[0]] = clocks_[cells[1]] = end;
        if constexpr (kTakesNotes) note(index, {sender, receiver}, end);
    }
    const PerCell<Ticks>& tails = tails_[block];
    for (Cell cell = 0; cell < kCells; ++cell) clocks_[cell] += tails[cell];
    work_ += std::ssize(plan_.hops[block]) * (kTakesNotes ? 2 : 1) + 20;
}

// In a first turn, a node that has been idle catches up, which says nothing of the later turns.
void Timer::skip_turns(int turns, const PerCell<Ticks>& before, bool after_first) {
    const Ticks start = after_first ? std::ranges::max(before) : 0;
    Ticks period = 0;
    for (Cell cell = 0; cell < kCells; ++cell)
        period = std::max(period, clocks_[cell] - std::max(start, before[cell]));
    for (Cell cell = 0; cell < kCells; ++cell) {
        clocks_[cell] += clocks_[cell] > before[cell] ? period * turns : 0;
    }
    work_ += kCells;
}

void Timer::run(std::span<const int> sequence) {
    for (const int index : sequence) {
        const Phrase& phrase = phrases_[index];
        if (phrase.leaf != kNone) {
            const bool notes = trace_ != nullptr || goal_ == Goal::Period;
            notes ? run_block<true>(phrase.leaf) : run_block<false>(phrase.leaf);
            continue;
        }
        const int turns = timed_turns_[index];
        if (turns > 1) run(std::span(phrase.body).subspan(phrase.entry));
        for (int turn = 2; turn < turns; ++turn) run(phrase.body);
        const PerCell<Ticks> before = clocks_;
        run(phrase.body);
        if (phrase.count > turns) skip_turns(phrase.count - turns, before, turns == 1);
    }
}

// With blur, a norm of the spans stands for the longest, so that every slow node feels a pull.
double Timer::period() {
    for (Cell cell = 0; cell < kCells; ++cell) {
        const bool idle = starts_[cell] == kNotStarted;
        spans_[cell] = idle ? 0 : nanoseconds(clocks_[cell]) - starts_[cell];
    }
    const double longest = std::ranges::max(spans_);
    if (blur_ == 0) return longest;
    constexpr int kSquarings = 3;
    double sum = 0;
    for (double share : spans_) {
        share /= longest;
        for (int i = 0; i < kSquarings; ++i) share *= share;
        sum += share;
    }
    for (int i = 0; i < kSquarings; ++i) sum = std::sqrt(sum);
    return longest * sum;
}

double Timer::latency(float blur, std::vector<Rendezvous>* trace) {
    trace_ = trace;
    blur_ = ticks(blur);
    clocks_.fill(0);
    last_rendezvous_.fill(kNone);
    starts_.fill(kNotStarted);
    run(sequence_);
    return goal_ == Goal::Period ? period() : nanoseconds(clocks_[plan_.placement.drain]);
}

}  // namespace search
