// A domain for several runs at once, which differ only in their data.
//
// Most of the cost of a run is in decoding and in waking nodes. Code with no branch on data does
// those alike for all inputs, so a word here is a number for each run, and the rest is done once.
// Each run gives exactly what it would alone.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <vector>

#include "concrete.hpp"

namespace ga144 {

struct alignas(16) Words {
    static constexpr size_t kRuns = 16;
    std::array<uint32_t, kRuns> of;

    Words(uint32_t same = 0) { of.fill(same); }

    template <class Function>
    static Words zip(const Words& x, const Words& y, Function function) {
        Words z;
        for (size_t i = 0; i < kRuns; ++i) z.of[i] = function(x.of[i], y.of[i]);
        return z;
    }

    friend Words operator&(const Words& x, const Words& y) { return zip(x, y, std::bit_and()); }
    friend Words operator|(const Words& x, const Words& y) { return zip(x, y, std::bit_or()); }
    friend Words operator^(const Words& x, const Words& y) { return zip(x, y, std::bit_xor()); }
    friend Words operator+(const Words& x, const Words& y) { return zip(x, y, std::plus()); }
    friend Words operator-(const Words& x) { return zip(0, x, std::minus()); }
    friend Words operator<<(const Words& x, int n) {
        return zip(x, x, [n](uint32_t word, uint32_t) { return word << n; });
    }
    friend Words operator>>(const Words& x, int n) {
        return zip(x, x, [n](uint32_t word, uint32_t) { return word >> n; });
    }
};

inline std::span<uint32_t, Words::kRuns> numbers_in(Words& words) { return words.of; }

// The runs would go different ways, and have to be made one by one.
struct OutOfStep {};

class Lockstep : public Arithmetic<Words> {
  public:
    static constexpr bool kHasSets = true;
    using Ram = std::array<Word, kRamWords>;

    explicit Lockstep(std::span<const uint64_t> seeds) : runs_(seeds.begin(), seeds.end()) {}

    Word undefined(uint32_t mask) {
        Word word;
        for (size_t i = 0; i < Word::kRuns; ++i) word.of[i] = runs_[i].undefined(mask);
        return word;
    }

    static uint32_t definite(const Word& word, uint32_t mask, Use) {
        if (varying(word) & mask) throw OutOfStep{};
        return word.of[0] & mask;
    }

    static uint32_t address(const Word& word, Use use) { return definite(word, kAddressMask, use); }

    static Truth is_zero(const Word& word, uint32_t mask) {
        const auto count = std::ranges::count((word & mask).of, 0u);
        if (count % Word::kRuns) throw OutOfStep{};
        return count ? Truth::Yes : Truth::No;
    }

    static Word increment(Word address) {
        for (uint32_t& each : address.of) each = incremented(each);
        return address;
    }

    static bool is_scattered(const Word& pointer) {
        const uint32_t bits = varying(pointer) & kAddressMask;
        return bits && (bits | (pointer.of[0] & kAddressMask)) < kRomBit;
    }

    static Word gather(const Ram& ram, const Word& pointer) {
        Word word;
        for (size_t i = 0; i < Word::kRuns; ++i) word.of[i] = ram[pointer.of[i] & kRamMask].of[i];
        return word;
    }

    static void scatter(Ram& ram, const Word& pointer, const Word& word) {
        for (size_t i = 0; i < Word::kRuns; ++i) ram[pointer.of[i] & kRamMask].of[i] = word.of[i];
    }

  private:
    // The bits that are not the same in all runs.
    static uint32_t varying(const Word& word) {
        uint32_t bits = 0;
        for (uint32_t each : word.of) bits |= each ^ word.of[0];
        return bits;
    }

    std::vector<Concrete> runs_;
};

}  // namespace ga144
