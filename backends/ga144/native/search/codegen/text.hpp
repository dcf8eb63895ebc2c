// Text forms of what the node compiler takes and gives, so that each of its passes can be run and
// read alone. docs/search.md describes them. Bad text is a `std::invalid_argument` with its line.
#pragma once

#include <string>
#include <vector>

#include "codegen/node.hpp"

namespace search {

// A node's schedule, with as much of a problem as it refers to.
struct ParsedSchedule {
    Problem problem;
    NodeJob job;
    std::vector<uint8_t> prefers_stack;
    std::vector<int> blocks;  // in which the node has work
};

// One chain's code.
struct ParsedCode {
    Tokens tokens;
    std::vector<Repeat> repeats;
    int transfers = 0;
    Pointers entry;
    Pointers exit;
    int return_depth = 0;
};

ParsedSchedule parse_schedule(const std::string& text);
ParsedCode parse_code(const std::string& text);

std::string code_text(const Problem& problem, const Tokens& tokens,
                      const std::vector<Repeat>& repeats);
std::string chain_text(const Chain& chain);
std::string control_text(const Control& control);
// What `assembler.py` reads. Words under `origin` are zero.
std::string listing(int origin, const std::vector<Word>& words);
std::string address_text(int address);

}  // namespace search
