// Proves a program free of deadlock and constant in time, for all data at once.
#pragma once

#include <string>
#include <vector>

#include "program.hpp"

namespace ga144 {

struct Findings {
    std::vector<std::string> faults, unproved;
};

// `budget` bounds the instructions followed in any one phase.
Findings prove(const Program& program, const std::vector<Phase>& phases, uint64_t budget,
               const Poll& poll);

}  // namespace ga144
