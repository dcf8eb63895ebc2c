// Runs the node compiler, or one of its passes, from text to text.
#pragma once

#include <string>

namespace search {

// "control", "stack" and "node" take a schedule; "registers", "outline" and "pack" take code.
std::string run_pass(const std::string& pass, const std::string& text);

}  // namespace search
