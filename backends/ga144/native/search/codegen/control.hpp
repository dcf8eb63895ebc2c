// A node's control flow. Nothing depends on data, so each node knows the whole sequence of blocks
// in which it has work, and only has to spell that sequence in few words.
#pragma once

#include <vector>

#include "problem.hpp"

namespace search {

// A count as turns of 18-bit counters. Past one counter's range, an outer loop runs an inner one
// `outer` times. Where the count has no factors that fit, the inner loop's first run is shorter.
struct Counters {
    int outer;
    int inner;
    int first_inner;
};

Counters counters_for(int count);

// Blocks that, for this node, always run one straight after the other.
struct Chain {
    std::vector<int> blocks;
    std::vector<int> successors;
    // Joints are where chains meet. All that meet at one agree on the stack and the registers.
    int entry_joint = 0;
    int exit_joint = 0;
    int runs = 0;
    int return_depth = 0;  // counters and return addresses under its own use of that stack
    float overhead = 0;    // nanoseconds of calls and loops for each run
};

struct Control {
    std::vector<Chain> chains;
    std::vector<int> hottest_first;
    std::vector<Phrase> phrases;  // the first are the chains, in their order
    std::vector<int> references;  // to each phrase; one with several is a subroutine
    std::vector<int> session;
    std::vector<int> block;
    bool flagged = false;  // chain 0 reads the flag
    int first_chain = 0;
    int joints = 0;
};

// The control flow of a node that has work in the `active` blocks, listed in rising order.
Control derive_control(const Problem& problem, const std::vector<int>& active);

// The control flow of a node that repeats one block for ever.
Control endless_control(int block);

}  // namespace search
