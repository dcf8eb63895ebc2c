#include "control.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace search {

namespace {

constexpr int kLongestPeriod = 256;
constexpr int kMostTurns = 1 << 18;
constexpr float kCallTime = 13;
constexpr float kTurnTime = 7;

int intern(const Phrase& phrase, std::vector<Phrase>& phrases) {
    const auto found = std::ranges::find(phrases, phrase);
    if (found != phrases.end()) return static_cast<int>(found - phrases.begin());
    phrases.push_back(phrase);
    return static_cast<int>(phrases.size()) - 1;
}

bool roll_period(std::vector<int>& sequence, int period, std::vector<Phrase>& phrases) {
    const int size = static_cast<int>(sequence.size());
    std::vector<int> rolled;
    for (int start = 0; start < size;) {
        int end = start + period;
        while (end < size && sequence[end] == sequence[end - period] &&
               (end - start) / period < kMostTurns - 1) {
            ++end;
        }
        if (end > size || end - start < 2 * period) {
            rolled.push_back(sequence[start++]);
            continue;
        }
        const int extra = (end - start) % period;
        const Phrase loop{.body = {sequence.begin() + end - period, sequence.begin() + end},
                          .count = (end - start) / period + (extra > 0),
                          .entry = extra > 0 ? period - extra : 0};
        rolled.push_back(intern(loop, phrases));
        start = end;
    }
    const bool changed = std::ssize(rolled) < size;
    sequence = std::move(rolled);
    return changed;
}

// Code that never ends needs only one period of a sequence that repeats.
void keep_one_period(std::vector<int>& sequence) {
    for (size_t period = 1; 2 * period <= sequence.size(); ++period) {
        if (sequence.size() % period == 0 &&
            std::equal(sequence.begin() + period, sequence.end(), sequence.begin())) {
            return sequence.resize(period);
        }
    }
}

// Joins blocks into chains, and rewrites both parts as sequences of chains.
void form_chains(Control& control, int blocks) {
    std::vector<std::set<int>> next(blocks), previous(blocks);
    for (const auto* part : {&control.session, &control.block}) {
        for (size_t i = 0; i < part->size(); ++i) {
            next[(*part)[i]].insert(i + 1 < part->size() ? (*part)[i + 1] : kNone);
            previous[(*part)[i]].insert(i > 0 ? (*part)[i - 1] : kNone);
        }
    }
    const auto only = [](const std::set<int>& set) {
        return set.size() == 1 ? *set.begin() : kNone;
    };
    const auto follower = [&](int block) {
        const int after = only(next[block]);
        return after != kNone && only(previous[after]) == block ? after : kNone;
    };
    std::vector<int> chain_at(blocks, kNone);
    for (auto* part : {&control.session, &control.block}) {
        std::vector<int> chains;
        for (size_t i = 0; i < part->size(); i += control.chains[chains.back()].blocks.size()) {
            const int first = (*part)[i];
            if (chain_at[first] == kNone) {
                chain_at[first] = static_cast<int>(control.chains.size());
                Chain& chain = control.chains.emplace_back();
                for (int block = first; block != kNone; block = follower(block)) {
                    chain.blocks.push_back(block);
                }
            }
            chains.push_back(chain_at[first]);
        }
        *part = std::move(chains);
    }
}

void link_chains(Control& control) {
    std::vector<int> parent(2 * control.chains.size());
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](int end) {
        while (parent[end] != end) end = parent[end];
        return end;
    };
    const auto link = [&](int from, int to) {
        std::vector<int>& successors = control.chains[from].successors;
        if (std::ranges::find(successors, to) != successors.end()) return;
        successors.push_back(to);
        parent[root(2 * from + 1)] = root(2 * to);
    };
    control.first_chain = control.flagged ? 0 : control.block.front();
    for (const auto* part : {&control.session, &control.block}) {
        if (part->empty() && !control.flagged) continue;
        int last = control.flagged ? 0 : part->back();
        for (const int chain : *part) link(std::exchange(last, chain), chain);
        if (control.flagged) link(last, 0);
    }
    std::vector<int> joint(parent.size(), kNone);
    const auto joint_of = [&](int end) {
        int& number = joint[root(end)];
        return number != kNone ? number : number = control.joints++;
    };
    for (int index = 0; index < std::ssize(control.chains); ++index) {
        control.chains[index].entry_joint = joint_of(2 * index);
        control.chains[index].exit_joint = joint_of(2 * index + 1);
    }
}

void count_references(Control& control, const std::vector<int>& sequence) {
    for (const int phrase : sequence) {
        if (control.references[phrase]++ == 0) {
            count_references(control, control.phrases[phrase].body);
        }
    }
}

void charge_chains(Control& control, const std::vector<int>& sequence, int depth) {
    for (const int index : sequence) {
        const Phrase& phrase = control.phrases[index];
        const bool called = control.references[index] > 1;
        if (phrase.leaf == kNone) {
            charge_chains(control, phrase.body, depth + called + 1);
            continue;
        }
        Chain& chain = control.chains[phrase.leaf];
        chain.return_depth = std::max(chain.return_depth, depth + called);
        const float overhead = called * kCallTime + (index == sequence.back()) * kTurnTime;
        chain.overhead = std::max(chain.overhead, overhead);
    }
}

void finish(Control& control) {
    link_chains(control);
    for (int index = 0; index < std::ssize(control.chains); ++index) {
        control.phrases.push_back({.leaf = index});
        control.hottest_first.push_back(index);
    }
    std::ranges::stable_sort(control.hottest_first, std::greater{},
                             [&](int index) { return control.chains[index].runs; });
    control.session = find_loops(control.session, control.phrases);
    control.block = find_loops(control.block, control.phrases);
    control.references.assign(control.phrases.size(), 0);
    for (const auto* part : {&control.session, &control.block}) count_references(control, *part);
    for (const auto* part : {&control.session, &control.block}) charge_chains(control, *part, 0);
}

}  // namespace

std::vector<int> find_loops(std::vector<int> sequence, std::vector<Phrase>& phrases) {
    for (int period = 1; period <= kLongestPeriod && 2 * period <= std::ssize(sequence);) {
        period = roll_period(sequence, period, phrases) ? 1 : period + 1;
    }
    return sequence;
}

Control derive_control(const Problem& problem, const std::vector<int>& active) {
    Control control;
    const auto is_active = [&](int block) { return std::ranges::binary_search(active, block); };
    std::ranges::copy_if(problem.session, std::back_inserter(control.session), is_active);
    std::ranges::copy_if(problem.block, std::back_inserter(control.block), is_active);
    control.flagged = is_active(kFlagBlock);
    if (control.flagged) {
        control.chains.emplace_back().blocks = {kFlagBlock};
    } else {
        keep_one_period(control.block);
    }
    form_chains(control, problem.blocks());
    for (Chain& chain : control.chains) chain.runs = problem.runs[chain.blocks.front()];
    finish(control);
    return control;
}

Control endless_control(int block) {
    Control control;
    control.chains.emplace_back().blocks = {block};
    control.block = {0};
    finish(control);
    return control;
}

}  // namespace search
