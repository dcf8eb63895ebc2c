// The simulator's domain: a word is a number, and what is undefined is seeded noise.
#pragma once

#include <random>
#include <span>

#include "core.hpp"

namespace ga144 {

// For a number, or for anything that has the operators of one.
template <class Number>
struct Arithmetic {
    using Word = Number;

    static Word constant(uint32_t value) { return value; }

    static Word bit_and(Word x, Word y) { return x & y; }
    static Word bit_xor(Word x, Word y) { return x ^ y; }
    static Word doubled(Word x) { return x << 1 & kWordMask; }
    static Word halved(Word x) { return x >> 1 | (x & kSignBit); }
    static Word add(Word x, Word y) { return (x + y) & kWordMask; }

    // GreenArrays' own simulator leaves the top of R as it was.
    static Word link(Word r, uint32_t p) { return (r & ~kPMask) | p; }

    static Word add_with_carry(Word x, Word y, Word& carry) {
        const Word sum = x + y + carry;
        carry = sum >> 18;
        return sum & kWordMask;
    }

    static void multiply_step(Word s, Word& t, Word& a) {
        const Word sum = extended(t) + (extended(s) & -(a & 1));
        t = sum >> 1 & kWordMask;
        a = a >> 1 | (sum & 1) << 17;
    }

  private:
    static Word extended(Word x) { return x | (x & kSignBit) << 1; }
};

// One for each run that the word is in.
inline std::span<uint32_t, 1> numbers_in(uint32_t& word) {
    return std::span<uint32_t, 1>(&word, 1);
}

class Concrete : public Arithmetic<uint32_t> {
  public:
    static constexpr bool kHasSets = false;

    explicit Concrete(uint64_t seed) : noise_(seed) {}

    Word undefined(uint32_t mask) { return static_cast<Word>(noise_()) & mask; }

    static uint32_t definite(Word word, uint32_t mask, Use) { return word & mask; }
    static uint32_t address(Word word, Use) { return word & kAddressMask; }
    static Truth is_zero(Word word, uint32_t mask) { return word & mask ? Truth::No : Truth::Yes; }
    static Word increment(Word address) { return incremented(address); }

  private:
    std::mt19937_64 noise_;  // the standard fixes its output, so a seed means the same everywhere
};

}  // namespace ga144
