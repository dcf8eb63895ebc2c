#include "place/estimator.hpp"

#include <algorithm>
#include <utility>

namespace search {

// One block's events in one node.
class CodeEstimator::Pass {
  public:
    Pass(CodeEstimator& estimator, NodeCost& cost)
        : estimator_(estimator), tuning_(estimator.tuning_), cost_(cost) {}

    void transfer(int step, int value, Cell partner, bool receives) {
        if (receives) {
            push(value);
            last_receive_ = step;
        } else {
            take(value, 1);
        }
        point(step, partner);
        cost_.delays[step] = std::exchange(clock_, tuning_.after_transfer_time);
        work_ += cost_.delays[step] + kTransferTime;
        words_ += tuning_.transfer_words;
    }

    void perform(int step, const Atom& atom) {
        for (const int value : atom.inputs) take(value, static_cast<int>(atom.inputs.size()));
        for (const int value : atom.outputs) push(value);
        if (atom.role != Role::Compute) {
            clock_ += tuning_.variable_time;
            words_ += tuning_.variable_words;
            return;
        }
        const Problem& problem = estimator_.problem_;
        const Snippet& snippet = problem.snippets[atom.subject];
        clock_ += snippet.time + tuning_.after_snippet_time;
        const bool called = snippet.words >= tuning_.shared_snippet_words && !is_new(atom.subject);
        words_ += called ? tuning_.snippet_call_words : snippet.words;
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
            clock_ += tuning_.point_time;
            words_ += tuning_.point_words;
        }
        cost_.tails.push_back({block, clock_ + tuning_.block_time});
        cost_.busy += (work_ + clock_ + tuning_.block_time) * estimator_.problem_.weights[block];
        return words_ + tuning_.block_words + (block == kFlagBlock ? tuning_.flag_words : 0);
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
        return std::exchange(estimator_.stamps_[fixture], estimator_.stamp_) != estimator_.stamp_;
    }

    void shuffle(float time) {
        clock_ += time;
        words_ += time * tuning_.shuffle_words_per_time;
    }

    void push(int value) {
        if (estimator_.uses_[value] == 0) return;
        if (depth_ == kDeepest) {
            std::shift_left(live_.begin(), live_.end(), 1);
            --depth_;
            shuffle(tuning_.ram_time);
        }
        live_[depth_++] = value;
    }

    // The operands of one step reach each other for nothing.
    void take(int value, int operands) {
        const bool kept = --estimator_.uses_[value] > 0;
        int place = depth_ - 1;
        while (place >= 0 && live_[place] != value) --place;
        if (place < 0) return shuffle(tuning_.ram_time);
        const int in_the_way = std::max(0, depth_ - place - operands);
        shuffle(tuning_.dig_time * static_cast<float>(in_the_way) +
                (kept ? tuning_.stack_op_time : 0));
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
                cost_.delays[last_receive_] += tuning_.point_time;
                work_ += tuning_.point_time;
                words_ += tuning_.point_words;
            } else {
                clock_ += tuning_.point_time;
                words_ += tuning_.point_words;
            }
            pointer.target = target;
        }
        pointers_[chosen].used = step;
    }

    CodeEstimator& estimator_;
    const Tuning& tuning_;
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

CodeEstimator::CodeEstimator(const Problem& problem, const Tuning& tuning)
    : problem_(problem),
      tuning_(tuning),
      uses_(problem.values() + 1),
      stamps_(problem.snippets.size() + problem.tables.size()) {}

void CodeEstimator::estimate(const ChipPlan& plan, Cell cell, float scale, NodeCost& cost) {
    const std::vector<int>& schedule = plan.schedules[cell];
    const int count = static_cast<int>(schedule.size());
    for (const int index : schedule) {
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
        const int block = plan.events[schedule[step]].block;
        Pass pass(*this, cost);
        for (; step < count && plan.events[schedule[step]].block == block; ++step) {
            const Event& event = plan.events[schedule[step]];
            if (event.value == kNone) {
                pass.perform(step, problem_.atoms[schedule[step]]);
            } else {
                pass.transfer(step, event.value, event.from + event.to - cell, event.to == cell);
            }
        }
        words += pass.finish(block);
    }
    if (streams(problem_, plan, cell) && plan.events[schedule[0]].block != kFlagBlock) {
        const bool computes = plan.events[schedule[1]].value == kNone;
        const int snippet = computes ? problem_.atoms[schedule[1]].subject : kNone;
        const int table = computes ? problem_.snippets[snippet].table : kNone;
        words = tuning_.stream_words + (computes ? problem_.snippets[snippet].words : 0);
        words += table != kNone ? static_cast<float>(problem_.tables[table].words) : 0;
    }
    cost.words = static_cast<int>(words * scale + (count > 0 ? 0.99f : 0));
}

}  // namespace search
