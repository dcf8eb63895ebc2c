#include "draft.hpp"

#include <algorithm>
#include <utility>

namespace search {

namespace {

// Nanoseconds, each with its share of instruction fetches.
constexpr float kStackOpTime = 2.4f;
constexpr float kAfterTransferTime = 1.6f;
constexpr float kAfterSnippetTime = 0.9f;
constexpr float kDigTime = 3.5f;  // for each value in the way
constexpr float kRamTime = 16;
constexpr float kPointTime = 9;
constexpr float kVariableTime = 1.5f;
constexpr float kBlockTime = 6;

constexpr float kWordsPerTime = 1 / 7.0f;  // of shuffling
constexpr float kTransferWords = 0.37f;
constexpr float kPointWords = 1.6f;
constexpr float kVariableWords = 0.6f;
constexpr float kBlockWords = 2.8f;
constexpr float kFlagWords = 1;
constexpr float kStreamWords = 1.5f;

}  // namespace

// One block's events in one node.
class Drafter::Pass {
  public:
    Pass(Drafter& drafter, NodeCost& cost) : drafter_(drafter), cost_(cost) {}

    void transfer(int step, int value, Cell partner, bool receives) {
        if (receives) {
            push(value);
            last_receive_ = step;
        } else {
            take(value, 1);
        }
        point(step, partner);
        cost_.delays[step] = std::exchange(clock_, kAfterTransferTime);
        work_ += cost_.delays[step] + kTransferTime;
        words_ += kTransferWords;
    }

    void perform(int step, const Atom& atom) {
        for (const int value : atom.inputs) take(value, static_cast<int>(atom.inputs.size()));
        for (const int value : atom.outputs) push(value);
        if (atom.role != Role::Compute) {
            clock_ += kVariableTime;
            words_ += kVariableWords;
            return;
        }
        const Problem& problem = drafter_.problem_;
        const Snippet& snippet = problem.snippets[atom.subject];
        clock_ += snippet.time + kAfterSnippetTime;
        const bool called = snippet.words >= kSharedSnippetWords && !is_new(atom.subject);
        words_ += called ? kSnippetCallWords : snippet.words;
        if (snippet.table != kNone && is_new(std::ssize(problem.snippets) + snippet.table)) {
            words_ += static_cast<float>(problem.tables[snippet.table].words);
        }
        if (snippet.addresses) point(step, kCells + snippet.table);
        if (snippet.clobbers_a) {
            if (a_ == kNone) a_ = pointers_[0].used <= pointers_[1].used ? 0 : 1;
            pointers_[a_].target = kLost;
            pointers_[a_].used = step;
        }
    }

    // Returns the block's words.
    float finish(int block) {
        for (const Pointer& pointer : pointers_) {
            if (pointer.first == kNone || pointer.first == pointers_[0].target ||
                pointer.first == pointers_[1].target) {
                continue;
            }
            clock_ += kPointTime;
            words_ += kPointWords;
        }
        cost_.tails.push_back({block, clock_ + kBlockTime});
        cost_.busy += (work_ + clock_ + kBlockTime) * drafter_.problem_.weights[block];
        return words_ + kBlockWords + (block == kFlagBlock ? kFlagWords : 0);
    }

  private:
    static constexpr int kLost = -2;
    static constexpr int kDeepest = 8;

    struct Pointer {
        int target = kNone;
        int first = kNone;  // what the block expects to find in it
        int used = kNone;
    };

    bool is_new(ptrdiff_t fixture) {
        return std::exchange(drafter_.stamps_[fixture], drafter_.stamp_) != drafter_.stamp_;
    }

    void shuffle(float time) {
        clock_ += time;
        words_ += time * kWordsPerTime;
    }

    void push(int value) {
        if (drafter_.uses_[value] == 0) return;
        if (depth_ == kDeepest) {
            std::shift_left(live_.begin(), live_.end(), 1);
            --depth_;
            shuffle(kRamTime);
        }
        live_[depth_++] = value;
    }

    // The operands of one step reach each other for nothing.
    void take(int value, int operands) {
        const bool kept = --drafter_.uses_[value] > 0;
        int place = depth_ - 1;
        while (place >= 0 && live_[place] != value) --place;
        if (place < 0) return shuffle(kRamTime);
        const int in_the_way = std::max(0, depth_ - place - operands);
        shuffle(kDigTime * static_cast<float>(in_the_way) + (kept ? kStackOpTime : 0));
        if (kept) return;
        for (--depth_; place < depth_; ++place) live_[place] = live_[place + 1];
    }

    void point(int step, int target) {
        int chosen = pointers_[1].target == target;
        if (pointers_[chosen].target != target) {
            chosen = pointers_[1].used < pointers_[0].used || pointers_[1].target == kLost;
            Pointer& pointer = pointers_[chosen];
            if (pointer.target == kNone) {
                pointer.first = target;
            } else if (pointer.used < last_receive_ && last_receive_ < step) {
                cost_.delays[last_receive_] += kPointTime;
                work_ += kPointTime;
                words_ += kPointWords;
            } else {
                clock_ += kPointTime;
                words_ += kPointWords;
            }
            pointer.target = target;
        }
        pointers_[chosen].used = step;
    }

    Drafter& drafter_;
    NodeCost& cost_;
    std::array<int, kDeepest> live_{};
    int depth_ = 0;
    std::array<Pointer, 2> pointers_{};
    int a_ = kNone;  // which pointer is A, once a snippet has needed it
    int last_receive_ = kNone;
    float clock_ = 0;
    float work_ = 0;
    float words_ = 0;
};

Drafter::Drafter(const Problem& problem)
    : problem_(problem),
      uses_(problem.values() + 1),
      stamps_(problem.snippets.size() + problem.tables.size()) {}

void Drafter::estimate(const Plan& plan, Cell cell, float scale, NodeCost& cost) {
    const std::vector<int>& agenda = plan.agendas[cell];
    const int count = static_cast<int>(agenda.size());
    for (const int index : agenda) {
        const Event& event = plan.events[index];
        if (event.value == kNone) {
            for (const int value : problem_.atoms[index].inputs) ++uses_[value];
        } else if (event.from == cell) {
            ++uses_[event.value];
        }
    }
    ++stamp_;
    cost.busy = 0;
    cost.tails.clear();
    cost.delays.resize(count);
    float words = 0;
    for (int step = 0; step < count;) {
        const int block = plan.events[agenda[step]].block;
        Pass pass(*this, cost);
        for (; step < count && plan.events[agenda[step]].block == block; ++step) {
            const Event& event = plan.events[agenda[step]];
            if (event.value == kNone) {
                pass.perform(step, problem_.atoms[agenda[step]]);
            } else {
                pass.transfer(step, event.value, event.from + event.to - cell, event.to == cell);
            }
        }
        words += pass.finish(block);
    }
    if (streams(problem_, plan, cell) && plan.events[agenda[0]].block != kFlagBlock) {
        const bool computes = plan.events[agenda[1]].value == kNone;
        const int snippet = computes ? problem_.atoms[agenda[1]].subject : kNone;
        const int table = computes ? problem_.snippets[snippet].table : kNone;
        words = kStreamWords + (computes ? problem_.snippets[snippet].words : 0);
        words += table != kNone ? static_cast<float>(problem_.tables[table].words) : 0;
    }
    cost.words = static_cast<int>(words * scale + (count > 0 ? 0.99f : 0));
}

}  // namespace search
