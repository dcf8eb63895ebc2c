#include "codegen/control.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace search {

namespace {

constexpr int kMostTurns = 1 << 18;  // of one counter
constexpr float kCallTime = 13;
constexpr float kTurnTime = 7;

// Joins blocks into chains. A chain ends wherever a loop starts, ends or is entered.
class Chainer {
  public:
    Chainer(std::vector<Chain>& chains, int blocks)
        : chains_(chains), next_(blocks), previous_(blocks), chain_at_(blocks, kNone) {}

    void observe(const LoopTree& items, int entry = 0) {
        const int size = static_cast<int>(items.size());
        for (int i = 0; i < size; ++i) {
            if (items[i].is_loop()) {
                observe(items[i].body, items[i].entry);
                continue;
            }
            next_[items[i].leaf].insert(i + 1 < size && i + 1 != entry ? items[i + 1].leaf : kNone);
            previous_[items[i].leaf].insert(i > 0 && i != entry ? items[i - 1].leaf : kNone);
        }
    }

    // The same loop, or list, with chains for leaves. Needs every tree to have been observed.
    LoopItem rewrite(const LoopTree& items, int count = 0, int entry = 0) {
        LoopItem result{{.count = count}};
        for (int i = 0; i < std::ssize(items);) {
            if (i == entry) result.entry = static_cast<int>(result.body.size());
            const LoopItem& item = items[i];
            if (item.is_loop()) {
                result.body.push_back(rewrite(item.body, item.count, item.entry));
                ++i;
            } else {
                const int chain = chain_from(item.leaf);
                result.body.push_back({{.leaf = chain}});
                i += static_cast<int>(chains_[chain].blocks.size());
            }
        }
        return result;
    }

  private:
    static int only(const std::set<int>& set) { return set.size() == 1 ? *set.begin() : kNone; }

    int follower(int block) const {
        const int after = only(next_[block]);
        return after != kNone && only(previous_[after]) == block ? after : kNone;
    }

    int chain_from(int first) {
        if (chain_at_[first] == kNone) {
            chain_at_[first] = static_cast<int>(chains_.size());
            Chain& chain = chains_.emplace_back();
            for (int block = first; block != kNone; block = follower(block)) {
                chain.blocks.push_back(block);
            }
        }
        return chain_at_[first];
    }

    std::vector<Chain>& chains_;
    std::vector<std::set<int>> next_;
    std::vector<std::set<int>> previous_;
    std::vector<int> chain_at_;
};

int first_chain_of(const Control& control, int index) {
    const Phrase& phrase = control.phrases[index];
    return phrase.is_loop() ? first_chain_of(control, phrase.body[phrase.entry]) : phrase.leaf;
}

int last_chain_of(const Control& control, int index) {
    const Phrase& phrase = control.phrases[index];
    return phrase.is_loop() ? last_chain_of(control, phrase.body.back()) : phrase.leaf;
}

void link_chains(Control& control) {
    std::vector<int> parent(2 * control.chains.size());
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](int end) {
        while (parent[end] != end) end = parent[end];
        return end;
    };
    const auto link = [&](int earlier, int later) {
        const int from = last_chain_of(control, earlier);
        const int to = first_chain_of(control, later);
        std::vector<int>& successors = control.chains[from].successors;
        if (std::ranges::find(successors, to) != successors.end()) return;
        successors.push_back(to);
        parent[root(2 * from + 1)] = root(2 * to);
    };
    const auto link_cycle = [&](const std::vector<int>& cycle) {
        for (size_t i = 0; i < cycle.size(); ++i) link(cycle[i], cycle[(i + 1) % cycle.size()]);
    };
    control.first_chain = control.flagged ? 0 : first_chain_of(control, control.block.front());
    for (std::vector<int> part : {control.session, control.block}) {
        if (control.flagged) part.push_back(0);
        link_cycle(part);
    }
    for (const Phrase& phrase : control.phrases) link_cycle(phrase.body);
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
        if (phrase.is_loop()) {
            charge_chains(control, phrase.body, depth + called + 1 + (phrase.count > kMostTurns));
            continue;
        }
        Chain& chain = control.chains[phrase.leaf];
        chain.return_depth = std::max(chain.return_depth, depth + called);
        const float overhead = called * kCallTime + (index == sequence.back()) * kTurnTime;
        chain.overhead = std::max(chain.overhead, overhead);
    }
}

// The leaves of both trees are chains.
void finish(Control& control, const LoopTree& session, const LoopTree& block) {
    control.phrases = leaf_phrases(static_cast<int>(control.chains.size()));
    control.session = find_loops(session, control.phrases);
    control.block = find_loops(block, control.phrases);
    link_chains(control);
    control.hottest_first.resize(control.chains.size());
    std::iota(control.hottest_first.begin(), control.hottest_first.end(), 0);
    std::ranges::stable_sort(control.hottest_first, std::greater{},
                             [&](int index) { return control.chains[index].runs; });
    control.references.assign(control.phrases.size(), 0);
    for (const auto* part : {&control.session, &control.block}) count_references(control, *part);
    for (const auto* part : {&control.session, &control.block}) charge_chains(control, *part, 0);
}

}  // namespace

Counters counters_for(int count) {
    const int least = (count - 1) / kMostTurns + 1;
    for (int outer = least; outer <= count / outer; ++outer) {
        if (count % outer == 0) return {outer, count / outer, count / outer};
    }
    return {least, kMostTurns, count - (least - 1) * kMostTurns};
}

Control derive_control(const Problem& problem, const std::vector<int>& active) {
    Control control;
    const auto is_active = [&](int block) { return std::ranges::binary_search(active, block); };
    LoopTree session = simplified(problem.session, is_active);
    LoopTree block = simplified(problem.block, is_active);
    control.flagged = is_active(kFlagBlock);
    if (control.flagged) {
        control.chains.emplace_back().blocks = {kFlagBlock};
    } else {
        block = one_period(std::move(block));
    }
    Chainer chainer(control.chains, problem.blocks());
    for (const auto* part : {&session, &block}) chainer.observe(*part);
    for (auto* part : {&session, &block}) *part = chainer.rewrite(*part).body;
    for (Chain& chain : control.chains) chain.runs = problem.runs[chain.blocks.front()];
    finish(control, session, block);
    return control;
}

Control endless_control(int block) {
    Control control;
    control.chains.emplace_back().blocks = {block};
    finish(control, {}, {{{.leaf = 0}}});
    return control;
}

}  // namespace search
