// The names of opcodes and ports, as in `isa.py` and `chip.py`.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "problem.hpp"

namespace search {

inline constexpr std::array<std::string_view, 32> kMnemonics = {
    ";",   "ex",   "jump", "call", "unext", "next", "if", "-if", "@p",  "@+", "@b",
    "@",   "!p",   "!+",   "!b",   "!",     "+*",   "2*", "2/",  "inv", "+",  "and",
    "xor", "drop", "dup",  "r>",   "over",  "a",    ".",  ">r",  "b!",  "a!"};

inline constexpr std::array<std::pair<std::string_view, int>, 4> kPorts = {
    {{"right", 0x1D5}, {"down", 0x115}, {"left", 0x175}, {"up", 0x145}}};

constexpr bool has_target(Op op) { return op >= Op::Jump && op <= Op::MinusIf && op != Op::Unext; }

}  // namespace search
