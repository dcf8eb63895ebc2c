// The prover's domain: a word stands for every number that it could hold.
//
// Each bit is known, or depends on data, or is undefined (it depends on what the chip held before
// it was loaded). Two more facts are kept because ordinary code leans on them. Where the unknown
// bits came from shows that `dup xor` is zero, and lets a branch on one copy of a bit settle the
// others. A range shows that an index plus a base stays inside its table.
//
// Words that come from different origins are unrelated, except for what the latest few xors, sums
// and table loads have left on record. Forgetting a record loses precision, never soundness.
#pragma once

#include <span>
#include <utility>

#include "core.hpp"

namespace ga144 {

struct Bits {
    uint32_t value = 0;      // the known bits; under `unknown`, which bits are inverted
    uint32_t unknown = 0;    // bit i is bit i - shift of the word named `origin`
    uint32_t undefined = 0;  // a subset of `unknown`
    int32_t shift = 0;
    uint64_t origin = 0;
    uint32_t low = 0, high = 0;

    uint32_t ones() const { return value & ~unknown; }
    uint32_t maybe_ones() const { return value | unknown; }
    bool operator==(const Bits&) const = default;
};

// A word of one path, and the word that another path holds in its place.
struct Rivals {
    Bits* kept;
    Bits x, y;
};

// The prover cannot follow the program, which may nevertheless be right.
struct Doubt : std::runtime_error {
    using std::runtime_error::runtime_error;
};

class Abstract {
  public:
    using Word = Bits;
    static constexpr bool kHasSets = true;

    static Bits constant(uint32_t value) { return {value, 0, 0, 0, 0, value, value}; }
    Bits undefined(uint32_t mask) { return fresh(0, mask, mask); }
    Bits data(uint32_t mask) { return fresh(0, mask, 0); }

    static uint32_t definite(const Bits& word, uint32_t mask, Use use) {
        if (word.unknown & mask) reject(word, mask, use);
        return word.value & mask;
    }

    static uint32_t address(const Bits& word, Use use) {
        return definite(word, word.ones() & kIoBit ? kAddressMask : kDecodedForRam, use);
    }

    static Truth is_zero(const Bits& word, uint32_t mask);

    // Whether a load through `pointer` could read more than one word of RAM.
    static bool is_scattered(const Bits& pointer) {
        return (pointer.unknown & kDecodedForRam) && !(pointer.ones() & (kRomBit | kIoBit));
    }
    Bits gather(const std::array<Bits, kRamWords>& ram, const Bits& pointer);

    // Whether, since this was last asked, a load that might leave RAM was taken to stay in it.
    bool take_assumption() { return std::exchange(assumed_ram_, false); }

    Bits bit_and(const Bits& x, const Bits& y);
    Bits bit_xor(const Bits& x, const Bits& y);
    static Bits doubled(const Bits& x);
    Bits halved(const Bits& x);
    Bits add(const Bits& x, const Bits& y);
    Bits add_with_carry(const Bits& x, const Bits& y, Bits& carry);
    void multiply_step(const Bits& s, Bits& t, Bits& a);
    Bits increment(const Bits& address);

    // Nothing is promised about the top of R after a call.
    Bits link(const Bits&, uint32_t p) {
        return fresh(p, kWordMask & ~kPMask, kWordMask & ~kPMask);
    }

    // A word that could be either, as the data decide.
    Bits join(const Bits& x, const Bits& y);

    // Joins each pair into its `kept`. A word that is a masked, shifted or inverted copy of
    // another, in the same way on both paths, is still that afterwards.
    void join_all(std::span<Rivals> words);

    // Tells `word` that the bits of `source` under `mask` have turned out to be those of `bits`.
    static void learn(Bits& word, const Bits& source, uint32_t mask, uint32_t bits);

  private:
    static constexpr uint32_t kDecodedForRam = kRamMask | kRomBit | kIoBit;

    [[noreturn]] static void reject(const Bits& word, uint32_t mask, Use use);
    Bits fresh(uint32_t ones, uint32_t unknown, uint32_t undefined);
    Bits mix(const Bits& x, const Bits& y);
    Bits unrelated_xor(const Bits& x, const Bits& y);
    Bits sum(const Bits& x, const Bits& y, const Bits& carry);
    Bits field(const Bits& word, int from, uint32_t mask);

    // Stack code swaps and drops words by xoring one in and out again, so the latest xors of
    // unrelated words are remembered, each under the origin of its result.
    struct Mixture {
        Bits result, x, y;
    };
    std::array<Mixture, 64> mixtures_{};

    // `result` is `index` plus `base`, and the index has few enough values to try them all.
    struct Offset {
        Bits result, index;
        uint32_t base = 0;
    };
    std::array<Offset, 16> offsets_{};

    // The word named `origin` came from a table of constants: one for each value that the `free`
    // bits of `index` can have.
    struct Lookup {
        struct Case {
            uint32_t choice, entry;
        };
        uint64_t origin = 0;
        Bits index;
        uint32_t free = 0;
        size_t count = 0;
        std::array<Case, kCountingMask + 1> cases{};
    };
    std::array<Lookup, 16> lookups_{};

    uint64_t origins_ = 0;
    bool assumed_ram_ = false;
};

}  // namespace ga144
