// What the search is given: straight-line blocks of atoms, and the order in which blocks run.
// `mapper/atoms.py` explains each part; nothing here knows what the atoms compute.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "grid.hpp"
#include "loops.hpp"

namespace search {

// The F18A opcodes that the search itself emits, then the pseudo-instructions of snippets.
enum class Op : uint8_t {
    Return = 0x00,
    Jump = 0x02,
    Call = 0x03,
    Unext = 0x04,
    Next = 0x05,
    If = 0x06,
    MinusIf = 0x07,
    Literal = 0x08,
    FetchPlus = 0x09,
    FetchB = 0x0A,
    Fetch = 0x0B,
    StorePlus = 0x0D,
    StoreB = 0x0E,
    Store = 0x0F,
    MultiplyStep = 0x10,
    Add = 0x14,
    And = 0x15,
    Xor = 0x16,
    Drop = 0x17,
    Dup = 0x18,
    Pop = 0x19,
    Over = 0x1A,
    A = 0x1B,
    Nop = 0x1C,
    Push = 0x1D,
    SetB = 0x1E,
    SetA = 0x1F,

    Align = 0x20,  // start a new word
    Untimed,       // 1 before the second arm of a padded branch and 0 after it
    AddBase,       // add the address of the snippet's table to T
    ReadTable,     // read the table's word at a constant offset
    WriteTable,
    BankPort,  // the port of the table's bank number `argument`, as a literal
    ReadBank,  // exchange a word with the table's only bank
    WriteBank,
};

// A branch's argument counts words from the one after it.
struct Instruction {
    Op op;
    int argument;
};

struct Snippet {
    std::vector<Instruction> code;
    bool commutes;
    int data_peak;  // the most cells that it holds at once, its inputs included
    int return_peak;
    int table;

    // Filled in by `Problem::prepare`.
    bool clobbers_a = false;
    bool addresses = false;           // has accesses for which A or B must be chosen
    bool leads_with_literal = false;  // as an operand that could as well lie under its input

    // Filled in by `measure`, of codegen/pack.hpp.
    float words = 0;
    float time = 0;
};

struct Table {
    int words;  // taken from the RAM of each node that uses it, if it has no banks
    int banks;  // neighbours that hold it
};

enum class Role : uint8_t { Compute, Read, Write, Input, Output };

constexpr int kMostOperands = 3;

struct Atom {
    Role role;
    int block;
    int subject;  // the snippet, or the variable read or written
    std::vector<int> inputs;
    std::vector<int> outputs;
    std::vector<int> after;  // atoms of its group and block that must run first
    int group;               // the atoms of a group share a node

    std::vector<int> before = {};  // the inverse of `after`
};

// Block 0 has no atoms: in it the host's flag tells nodes whether a session or a block follows.
constexpr int kFlagBlock = 0;

// What the search makes small: cold latency, the time between blocks, or the work of one block.
enum class Goal : uint8_t { Latency, Period, Energy };

struct Problem {
    std::vector<Snippet> snippets;
    std::vector<Table> tables;
    std::vector<Atom> atoms;  // block by block, in dependency order
    LoopTree session;         // its leaves are blocks
    LoopTree block;
    Goal goal = Goal::Latency;

    // Filled in by `prepare`.
    int variables = 0;
    std::vector<int> producer = {};
    std::vector<std::vector<int>> consumers = {};
    std::vector<std::vector<int>> groups = {};
    std::vector<int> runs = {};       // of each block, in one session and one block
    std::vector<float> weights = {};  // the runs that count towards the goal
    std::vector<bool> in_session = {};
    bool has_session = false;

    // Throws `std::invalid_argument` if the loop trees are unsound, or run more than `kMostRuns`.
    void prepare();
    int blocks() const { return static_cast<int>(runs.size()); }
    int values() const { return static_cast<int>(producer.size()); }
    int block_of_value(int value) const { return atoms[producer[value]].block; }
    bool at_host(const Atom& atom) const { return atom.role >= Role::Input; }
    int table_of(const Atom& atom) const {
        return atom.role == Role::Compute ? snippets[atom.subject].table : kNone;
    }
    // The table that the atom needs beside its node, if any.
    int banked_table_of(const Atom& atom) const {
        const int table = table_of(atom);
        return table != kNone && tables[table].banks > 0 ? table : kNone;
    }
};

}  // namespace search
