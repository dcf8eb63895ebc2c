// A node's code between the stages that make it: stack -> registers -> outline -> pack.
#pragma once

#include <cstdint>
#include <vector>

#include "problem.hpp"

namespace search {

constexpr int kDataCells = 10;
constexpr int kReturnCells = 9;
constexpr float kTransferTime = 5.3f;

enum class Form : uint8_t {
    Plain,    // `op` alone, or with `argument` as its literal
    Snippet,  // `argument` says which; if `op` is a literal, its first one is pushed already
    Access,   // a fetch or a store at address `argument`, through a register yet to be chosen
    Point,    // `op` loads A or B with `argument`
    Branch,   // `op` goes to label `argument`
    Label,
    Repeat,  // the outlined loop number `argument`
    Begin,   // the bounds of chain `argument`, for timing
    End,
};

// Choices that the search may flip on each step, where no simple rule is always right.
enum Hint : uint8_t {
    kOtherHome = 1,  // of its results, between the stacks and RAM
    kStash = 2,      // its result goes to the return stack
    kOtherWay = 4,   // to bring its operands up
    kNewWord = 8,    // a receive starts a word, so that no fetch holds up what follows it
    kPointLate = 16  // a register is loaded just before the transfer, not in an earlier wait
};
constexpr int kAtomHints = 3;
constexpr int kHopHints = 5;

struct Token {
    Form form;
    Op op = Op::Nop;
    int8_t return_peak = 0;  // the depth of the return stack while it runs
    int16_t step = kNone;    // the transfer that it performs
    int argument = 0;
    uint8_t hints = 0;

    bool same_code(const Token& other) const {
        return form == other.form && op == other.op && argument == other.argument;
    }
};

using Tokens = std::vector<Token>;

constexpr bool is_port(int address) { return address >= 0x100; }

// Where a node finds a table that it uses.
struct TableSite {
    int table;
    int base;
    std::array<int, 2> ports;
};

inline const TableSite& site_of(const std::vector<TableSite>& sites, int table) {
    const TableSite* site = sites.data();
    while (site->table != table) ++site;
    return *site;
}

}  // namespace search
