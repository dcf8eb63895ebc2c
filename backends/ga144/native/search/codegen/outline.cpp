#include "codegen/outline.hpp"

#include <algorithm>
#include <utility>

namespace search {

namespace {

constexpr float kSlot = 1 / 3.0f;  // few instructions fit the fourth slot
constexpr float kCallWords = 1.0f;
constexpr float kReturnWords = 0.7f;
constexpr float kLoopWords = 3.0f;
constexpr float kCallTime = 14;
constexpr float kTurnTime = 8;
constexpr float kLoopTime = 10;
constexpr float kLeastSaving = 0.6f;

float words_of(const Problem& problem, const Token& token) {
    switch (token.form) {
        case Form::Snippet:
            return problem.snippets[token.argument].words - (token.op == Op::Literal) * (1 + kSlot);
        case Form::Point:
            return 1 + 2 * kSlot;
        case Form::Branch:
            return kCallWords;
        case Form::Repeat:
            return kLoopWords + 1;
        default:
            return token.op == Op::Literal ? 1 + kSlot : kSlot;
    }
}

bool is_one_word(float words) { return words < 3.5f * kSlot; }

}  // namespace

void Outliner::flatten(std::span<const ChainCode> chains) {
    tokens_.clear();
    keys_.clear();
    places_.clear();
    runs_.clear();
    sizes_.assign(1, 0);
    const auto add = [&](const Token& token, uint32_t key, Place place) {
        tokens_.push_back(token);
        keys_.push_back(key);
        places_.push_back(place);
        runs_.push_back(chains[place.chain].runs);
        sizes_.push_back(sizes_.back() + words_of(problem_, token));
    };
    for (int chain = 0; chain < std::ssize(chains); ++chain) {
        int index = 0;
        for (const Token& token : chains[chain].code) {
            const auto kind = static_cast<uint32_t>(token.form) << 6 | static_cast<int>(token.op);
            add(token, kind << 20 | token.argument, {chain, index++});
        }
        add({Form::End}, ~static_cast<uint32_t>(chain), {chain, index});
    }
    // Links each token to a later one with the same hash; callers compare the keys themselves.
    std::array<int, 256> later;
    later.fill(kNone);
    next_same_.resize(keys_.size());
    for (int i = static_cast<int>(keys_.size()) - 1; i >= 0; --i) {
        next_same_[i] = std::exchange(later[(keys_[i] * 0x9E3779B1u) >> 24], i);
    }
}

// The longest run from `start` that leaves the return stack as it found it and never reaches
// under it, as the counter or the return address will be there.
int Outliner::balanced_length(int start, int most) const {
    int length = 0;
    for (int i = 0, depth = 0; i < most; ++i) {
        const Token& token = tokens_[start + i];
        if (token.form == Form::Plain) depth += (token.op == Op::Push) - (token.op == Op::Pop);
        if (depth < 0) break;
        if (depth == 0) length = i + 1;
    }
    return length;
}

bool Outliner::has_room(int start, int length) const {
    return std::all_of(tokens_.begin() + start, tokens_.begin() + start + length,
                       [](const Token& token) { return token.return_peak < kReturnCells; });
}

void Outliner::find_copies(int start, int length) {
    copies_.clear();
    const auto pattern = keys_.begin() + start;
    for (int i = start; i != kNone && i + length <= std::ssize(keys_); i = next_same_[i]) {
        if (!copies_.empty() && i < copies_.back() + length) continue;
        if (std::equal(pattern, pattern + length, keys_.begin() + i) && has_room(i, length)) {
            copies_.push_back(i);
        }
    }
}

void Outliner::offer(Candidate candidate, float time, Candidate& best) const {
    candidate.merit = candidate.saving / (100 + time);
    if (candidate.saving >= kLeastSaving && candidate.merit > best.merit) best = candidate;
}

void Outliner::offer_loop(int start, int period, int matched, Candidate& best) const {
    const int turns = matched / period + 1;
    if (balanced_length(start, period) != period || !has_room(start, turns * period)) return;
    const float body = words(start, period);
    const float time = kLoopTime + (is_one_word(body) ? 0 : kTurnTime * static_cast<float>(turns));
    const float saving = body * static_cast<float>(turns - 1) - kLoopWords;
    offer({start, period, turns, saving}, time * static_cast<float>(runs_[start]), best);
}

void Outliner::offer_subroutine(int start, int length, Candidate& best) {
    length = balanced_length(start, length);
    const float body = words(start, length);
    if (body < 2 * kCallWords) return;
    find_copies(start, length);
    float time = 0;
    for (const int copy : copies_) time += kCallTime * static_cast<float>(runs_[copy]);
    const auto count = static_cast<float>(copies_.size());
    offer({start, length, 0, count * (body - kCallWords) - body - kReturnWords}, time, best);
}

void Outliner::replace(std::span<ChainCode> chains, int start, int length, Token token) {
    for (int i = start; i < start + length; ++i) {
        const auto depth = static_cast<int8_t>(tokens_[i].return_peak + 1);
        token.return_peak = std::max(token.return_peak, depth);
    }
    Tokens& code = chains[places_[start].chain].code;
    const auto first = code.begin() + places_[start].index;
    *first = token;
    code.erase(first + 1, first + length);
}

void Outliner::charge(int start, float time, std::vector<Surcharge>& surcharges) const {
    int i = start;
    while (tokens_[i].step == kNone && tokens_[i].form != Form::End) ++i;
    surcharges.push_back({places_[start].chain, tokens_[i].step, time});
}

float Outliner::outline_once(std::span<ChainCode> chains, Outlined& outlined,
                             std::vector<Surcharge>& surcharges) {
    flatten(chains);
    work_ += 2 * std::ssize(keys_);
    Candidate best;
    for (int i = 0; i < std::ssize(keys_); ++i) {
        int offered = 0;
        for (int j = next_same_[i]; j != kNone; j = next_same_[j]) {
            ++work_;
            if (keys_[i] != keys_[j]) continue;
            if (offered == 0 && words(i, 1) >= 2 * kCallWords)
                offer_subroutine(i, offered = 1, best);
            if (i > 0 && keys_[i - 1] == keys_[j - 1]) continue;
            int matched = 1;
            while (keys_[i + matched] == keys_[j + matched]) ++matched;
            if (matched >= j - i) offer_loop(i, j - i, matched, best);
            const int length = std::min(matched, j - i);
            if (length != offered) offer_subroutine(i, offered = length, best);
        }
    }
    if (best.merit == 0) return 0;

    const Tokens body(tokens_.begin() + best.start, tokens_.begin() + best.start + best.length);
    if (best.turns > 0) {
        charge(best.start, kLoopTime, surcharges);
        for (int turn = 0; turn < best.turns && !is_one_word(words(best.start, best.length));
             ++turn) {
            charge(best.start + turn * best.length, kTurnTime, surcharges);
        }
        replace(chains, best.start, best.turns * best.length,
                {.form = Form::Repeat, .argument = static_cast<int>(outlined.repeats.size())});
        outlined.repeats.push_back({body, best.turns});
        return best.saving;
    }
    const int label = outlined.first_label + static_cast<int>(outlined.subroutines.size());
    outlined.subroutines.push_back(body);
    find_copies(best.start, best.length);
    for (auto copy = copies_.rbegin(); copy != copies_.rend(); ++copy) {
        charge(*copy, kCallTime, surcharges);
        replace(chains, *copy, best.length, {Form::Branch, Op::Call, 0, kNone, label});
    }
    return best.saving;
}

}  // namespace search
