#include "timing.hpp"

#include <algorithm>

namespace search {

namespace {

constexpr double kRendezvousTime = 5.3;
// By the third turn a loop has found its rhythm, and the rest are taken to last as long.
constexpr int kTimedTurns = 3;

}  // namespace

Timer::Timer(const Problem& problem) : tails_(problem.blocks()) {
    for (int block = 0; block < problem.blocks(); ++block) phrases_.push_back({.leaf = block});
    for (const auto* part : {&problem.session, &problem.block}) {
        sequence_.push_back(kFlagBlock);
        for (const int phrase : find_loops(*part, phrases_)) sequence_.push_back(phrase);
    }
}

void Timer::run_block(int block) {
    const double curve = blur_ > 0 ? 0.25 / blur_ : 0;
    for (const int hop : plan_->hops[block]) {
        const Event& event = plan_->events[hop];
        const double sender = clocks_[event.from] + (*delays_)[hop][0];
        const double receiver = clocks_[event.to] + (*delays_)[hop][1];
        const double closeness = std::max(0.0, blur_ - std::abs(sender - receiver));
        const double end =
            std::max(sender, receiver) + (kRendezvousTime + closeness * closeness * curve);
        clocks_[event.from] = clocks_[event.to] = end;
        if (diary_ == nullptr) continue;
        const std::array previous = {last_meeting_[event.from], last_meeting_[event.to]};
        last_meeting_[event.from] = last_meeting_[event.to] = static_cast<int>(diary_->size());
        diary_->push_back({hop, end, previous, {sender, receiver}});
    }
    for (const auto& [cell, time] : tails_[block]) clocks_[cell] += time;
    work_ += std::ssize(plan_->hops[block]) + 4;
}

void Timer::run(std::span<const int> sequence) {
    for (const int index : sequence) {
        const Phrase& phrase = phrases_[index];
        if (phrase.leaf != kNone) {
            run_block(phrase.leaf);
            continue;
        }
        run(std::span(phrase.body).subspan(phrase.entry));
        const int turns = std::min(phrase.count, kTimedTurns);
        for (int turn = 2; turn < turns; ++turn) run(phrase.body);
        const PerCell<double> before = clocks_;
        run(phrase.body);
        if (phrase.count == turns) continue;
        double period = 0;
        for (Cell cell = 0; cell < kCells; ++cell) {
            period = std::max(period, clocks_[cell] - before[cell]);
        }
        for (Cell cell = 0; cell < kCells; ++cell) {
            clocks_[cell] += clocks_[cell] > before[cell] ? period * (phrase.count - turns) : 0;
        }
        work_ += kCells / 4;
    }
}

double Timer::latency(const Plan& plan, const std::vector<Delays>& delays,
                      const PerCell<NodeCost>& nodes, float blur, std::vector<Meeting>* diary) {
    plan_ = &plan;
    delays_ = &delays;
    diary_ = diary;
    if (diary != nullptr) last_meeting_.fill(kNone);
    blur_ = blur;
    for (auto& tails : tails_) tails.clear();
    for (Cell cell = 0; cell < kCells; ++cell) {
        for (const auto [block, time] : nodes[cell].tails) tails_[block].emplace_back(cell, time);
    }
    clocks_.fill(0);
    run(sequence_);
    return clocks_[plan.placement.host];
}

}  // namespace search
