// Compiles one node: from its steps to packed words and the time between its transfers.
#pragma once

#include <map>
#include <vector>

#include "codegen/control.hpp"
#include "codegen/outline.hpp"
#include "codegen/registers.hpp"
#include "codegen/stack.hpp"

namespace search {

struct Tail {
    int block;
    float time;
};

// What the search needs to know of a node's code.
struct NodeCost {
    int words = 0;
    bool has_code = false;      // if not, `words` only says that the node is far too full
    float busy = 0;             // nanoseconds of work that count towards the goal
    std::vector<float> delays;  // before each step that is a transfer
    std::vector<Tail> tails;
};

// The rest, for the image. Tables and variables lie under `origin`.
struct NodeImage {
    int origin;
    int start;
    std::vector<Word> code;
    std::vector<TableSite> sites;
    Pointers pointers;
    int stack_cells;
};

struct NodeJob {
    std::vector<NodeStep> steps;
    std::vector<TableSite> sites;  // with ports, but no bases yet
    uint8_t hints = 0;             // one bit for each joint: which register it prefers
};

class NodeCompiler {
  public:
    explicit NodeCompiler(const Problem& problem);

    // `prefers_stack` is by variable. Renumbers the variables in `job`.
    void compile(NodeJob& job, const std::vector<uint8_t>& prefers_stack, NodeCost& cost);
    // The code that the last call of `compile` made.
    NodeImage image(const NodeJob& job) const;
    // And what it was made from: each chain's code before it had registers.
    const Control& control() const { return *control_; }
    const Tokens& stack_code(int chain) const { return stack_code_[chain]; }
    int64_t tokens_searched() const { return outliner_.work(); }

  private:
    struct Variable {
        int global;
        int heat = 0;  // how often its busiest writer runs
        int rank = 0;
    };

    int period_of(const std::vector<NodeStep>& steps);
    void choose_control(const std::vector<NodeStep>& steps, int period);
    bool number_variables(std::vector<NodeStep>& steps);
    void find_live_variables(const std::vector<NodeStep>& steps);
    void lay_out(NodeJob& job, VariableSet stacked);
    bool code_chains(const NodeJob& job, VariableSet stacked, bool cautious);
    void point_registers(uint8_t hints);
    void spell(const std::vector<int>& sequence, int entry, int entry_label);
    void spell_phrase(int index);
    bool is_subroutine(int phrase) const;
    void end_subroutine();
    void assemble(const NodeJob& job, Packed& packed);
    void shrink(const NodeJob& job);
    void report(const NodeJob& job, int period, NodeCost& cost) const;

    const Problem& problem_;
    std::map<std::vector<int>, Control> controls_;
    const Control endless_;
    const Control* control_ = nullptr;
    StackCoder coder_;
    Outliner outliner_;

    std::vector<int> active_;
    std::vector<int> defined_at_;
    std::vector<std::vector<int>> orders_;  // the steps of each chain
    std::vector<Variable> variables_;
    std::vector<VariableSet> live_in_;
    std::vector<VariableSet> live_out_;
    std::vector<std::vector<int>> layouts_;  // of each joint
    std::vector<int> addresses_;
    std::vector<Tokens> stack_code_;
    std::vector<Pointers> pointers_;
    std::vector<ChainCode> chains_;
    Outlined outlined_;
    std::vector<Surcharge> surcharges_;
    Tokens tokens_;
    Packed timed_;
    Packed shrunk_;
    const Packed* final_ = nullptr;
    int origin_ = 0;
    int next_label_ = 0;
};

}  // namespace search
