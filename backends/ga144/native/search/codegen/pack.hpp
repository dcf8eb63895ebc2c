// Packs tokens into 18-bit words, and times them as the simulator will.
#pragma once

#include <array>
#include <vector>

#include "codegen/token.hpp"

namespace search {

// Instructions, of which the last may branch to `value`; or, with none, the literal `value`.
struct Word {
    std::array<Op, 4> slots{};
    int used = 0;
    int value = 0;
};

struct Repeat {
    Tokens body;
    int count;
};

// What a node's tokens refer to.
struct Context {
    const Problem& problem;
    const std::vector<TableSite>& sites;
    const std::vector<Repeat>& repeats;
};

struct Packed {
    int end = 0;  // the first free address
    std::vector<int> labels;
    std::vector<float> delays;  // before each transfer, since the one before it in its chain
    std::vector<float> tails;   // after each chain's last transfer
    std::vector<Word> words;
};

// `packed.delays` and `packed.tails` must have room for every step and chain.
void pack(const Context& context, const Tokens& tokens, int origin, Packed& packed);

// Estimates a snippet's words and time, for when its neighbours in the code are not yet known.
void measure(Snippet& snippet);

}  // namespace search
