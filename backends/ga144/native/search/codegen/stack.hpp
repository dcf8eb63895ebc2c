// Turns the steps of one chain into stack code, keeping in RAM only what the stacks cannot reach.
#pragma once

#include <span>
#include <vector>

#include "codegen/stack_model.hpp"

namespace search {

enum class Action : uint8_t { Receive, Send, Compute, Read, Write };

// Something that a node does. Steps of a block are contiguous and in the order in which they run.
struct NodeStep {
    Action action;
    uint8_t hints;
    uint8_t input_count;
    uint8_t output_count;
    int block;
    int subject;  // the port, the snippet or the variable
    std::array<int, kMostOperands> inputs;
    std::array<int, kMostOperands> outputs;
};

// Sets of a node's variables, by their number in the node.
using VariableSet = uint64_t;

// What a chain must agree on with the rest of its node.
struct Frame {
    std::span<const int> entry;  // the variables on the stack, deepest first
    std::span<const int> exit;
    VariableSet stacked;
    VariableSet live_out;
    std::span<const int> addresses;  // of the variables in RAM
    int flag;                        // a value to leave on top of `exit`
    int scratch;                     // the first address free for spills
    int return_depth;
    int reach;  // how many live values may lie over one before it moves to RAM
};

class StackCoder {
  public:
    explicit StackCoder(const Problem& problem)
        : problem_(problem), local_of_value_(problem.values() + 1) {}

    // Codes the steps at `order`. Returns the scratch words used, or kNone if a stack overflowed.
    int code(std::span<const NodeStep> steps, std::span<const int> order, const Frame& frame,
             const std::vector<TableSite>& sites, Tokens& out);

  private:
    struct Life {
        uint8_t hints = 0;
        bool on_entry = false;
        int uses = 0;
        int last_use = 0;
        int variable = kNone;  // in whose word it stays for all its life
        int seen = 0;
        bool spilled = false;
    };
    struct Task {
        NodeStep step;  // with locals for values
        int index;
    };

    int new_local(uint8_t hints);
    void number_values(std::span<const NodeStep> steps, std::span<const int> order,
                       const Frame& frame);
    void choose_homes(const Frame& frame);
    void perform(const Task& task, const Frame& frame, const std::vector<TableSite>& sites,
                 StackModel& stacks);
    void spill(int local, const Frame& frame, int now, StackModel& stacks);

    const Problem& problem_;
    std::vector<int> local_of_value_;
    std::vector<Local> locals_;
    std::vector<Life> lives_;
    std::vector<Task> tasks_;
    std::vector<int> layout_;
    std::vector<int> recent_;
    std::vector<int> scratch_busy_until_;
};

}  // namespace search
