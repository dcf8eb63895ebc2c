// Shares A and B among a chain's ports and RAM words. Pointing one elsewhere costs more than the
// access itself, so this decides much of a node's size.
#pragma once

#include "codegen/token.hpp"

namespace search {

// The addresses in A and B; kNone where unknown or of no interest.
struct Pointers {
    int a = kNone;
    int b = kNone;
};

// What the code would like to find in the registers as it starts.
Pointers wanted_pointers(const Problem& problem, const Tokens& code, bool other_way);

// Appends `code` to `out` with each access given a register, going from `entry` to `exit`.
void assign_registers(const Problem& problem, const Tokens& code, Pointers entry, Pointers exit,
                      int return_depth, Tokens& out);

}  // namespace search
