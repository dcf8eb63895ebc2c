#include "loops.hpp"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

namespace search {

namespace {

constexpr int kLongestPeriod = 256;

void visit_leaves(const LoopTree& tree, int runs, const std::function<void(int, int)>& visit) {
    for (const LoopItem& item : tree) {
        if (!item.is_loop()) {
            visit(item.leaf, runs);
            continue;
        }
        if (item.count < 2) throw std::invalid_argument("a loop needs two turns or more");
        if (item.count > kMostRuns / runs) throw std::invalid_argument("blocks run too often");
        visit_leaves(item.body, runs * item.count, visit);
    }
}

// Cuts a list that is several copies of one part down to that part, and says how many they were.
int keep_one_copy(LoopTree& items) {
    const size_t size = items.size();
    for (size_t period = 1; 2 * period <= size; ++period) {
        if (size % period == 0 && std::equal(items.begin() + period, items.end(), items.begin())) {
            items.resize(period);
            return static_cast<int>(size / period);
        }
    }
    return 1;
}

// The same, through any loops that hold all of it.
int strip_repeats(LoopTree& items) {
    int copies = keep_one_copy(items);
    while (items.size() == 1 && items[0].is_loop() && items[0].entry == 0) {
        copies *= items[0].count;
        items = LoopTree(std::move(items[0].body));
    }
    return copies;
}

// How many items a loop runs in all.
int length_of(const LoopItem& loop) {
    return loop.count * static_cast<int>(loop.body.size()) - loop.entry;
}

// Makes a loop start `more` items earlier.
void lengthen(LoopItem& loop, int more) {
    const int size = static_cast<int>(loop.body.size());
    const int length = length_of(loop) + more;
    loop.count = (length + size - 1) / size;
    loop.entry = loop.count * size - length;
}

// Has `loop` take in the item before it, if that is what the loop would have run there.
bool absorb_earlier(LoopItem& loop, const LoopItem& earlier) {
    if (!loop.is_loop()) return false;
    LoopTree turn = loop.body;
    std::ranges::rotate(turn, turn.begin() + loop.entry);
    if (earlier != turn.back() && earlier.body != turn) return false;
    lengthen(loop, earlier == turn.back() ? 1 : length_of(earlier));
    return true;
}

bool absorb_later(LoopItem& loop, const LoopItem& later) {
    if (!loop.is_loop() || later != loop.body.front()) return false;
    std::ranges::rotate(loop.body, loop.body.begin() + 1);
    lengthen(loop, 1);
    return true;
}

void append(LoopTree& items, LoopItem item) {
    for (; !items.empty(); items.pop_back()) {
        if (absorb_later(items.back(), item)) {
            item = std::move(items.back());
        } else if (!absorb_earlier(item, items.back())) {
            break;
        }
    }
    items.push_back(std::move(item));
}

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
        while (end < size && sequence[end] == sequence[end - period]) ++end;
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

std::vector<int> roll(std::span<const LoopItem> items, std::vector<Phrase>& phrases) {
    std::vector<int> sequence;
    for (const LoopItem& item : items) {
        if (!item.is_loop()) {
            sequence.push_back(item.leaf);
            continue;
        }
        // No inner loop may straddle the entry.
        const std::span body(item.body);
        Phrase loop{.body = roll(body.first(item.entry), phrases), .count = item.count};
        loop.entry = static_cast<int>(loop.body.size());
        for (const int rest : roll(body.subspan(item.entry), phrases)) loop.body.push_back(rest);
        sequence.push_back(intern(loop, phrases));
    }
    for (int period = 1; period <= kLongestPeriod && 2 * period <= std::ssize(sequence);) {
        period = roll_period(sequence, period, phrases) ? 1 : period + 1;
    }
    return sequence;
}

}  // namespace

void for_each_leaf(const LoopTree& tree, const std::function<void(int, int)>& visit) {
    visit_leaves(tree, 1, visit);
}

LoopTree simplified(const LoopTree& tree, const std::function<bool(int)>& keep) {
    LoopTree items;
    for (const LoopItem& item : tree) {
        if (!item.is_loop()) {
            if (keep(item.leaf)) append(items, item);
        } else if (LoopTree body = simplified(item.body, keep); !body.empty()) {
            const int count = item.count * strip_repeats(body);
            append(items, {{.body = std::move(body), .count = count}});
        }
    }
    return items;
}

LoopTree simplified(const LoopTree& tree) {
    return simplified(tree, [](int) { return true; });
}

LoopTree one_period(LoopTree tree) {
    strip_repeats(tree);
    return tree;
}

std::vector<Phrase> leaf_phrases(int leaves) {
    std::vector<Phrase> phrases;
    for (int leaf = 0; leaf < leaves; ++leaf) phrases.push_back({.leaf = leaf});
    return phrases;
}

std::vector<int> find_loops(const LoopTree& tree, std::vector<Phrase>& phrases) {
    return roll(tree, phrases);
}

}  // namespace search
