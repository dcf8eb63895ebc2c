// The two stacks as one row of cells. The data stack lies left of the head and the return stack
// right of it, so `>r` and `r>` move the head and any value can be reached without a swap, which
// the F18A lacks. Dead cells at the far left cost nothing: the data stack is a ring and forgets
// them.
#pragma once

#include <span>
#include <vector>

#include "codegen/token.hpp"

namespace search {

// One value's stay in a node.
struct Local {
    int stack_uses = 0;  // still to be served from the stacks; later ones come from `address`
    int address = kNone;
};

class StackModel {
  public:
    StackModel(std::vector<Local>& locals, Tokens& out, int return_depth)
        : locals_(locals), out_(out), return_depth_(return_depth) {}

    // False once either stack has overflowed, after which the tokens are worthless.
    bool fits() const { return fits_; }

    void emit(Token token, int return_cells = 0);
    void push(int local);
    void stash_top() { move_left(); }
    // If T has only just been received, pushes a literal before that, while the node waits.
    bool hoist_literal(int number);

    // Puts copies of `operands` on top, in order, to be consumed. `other_way` picks the second
    // best of two sequences, which may suit what follows better.
    void stage(std::span<const int> operands, bool commutes, bool other_way);
    void consume(int count, int data_peak);

    // Leaves exactly `layout` on top of the data stack; kNone stands for any value.
    void arrange(std::span<const int> layout);

  private:
    static constexpr int kStaged = -2;
    static constexpr int kAnchor = -3;
    static constexpr int kCapacity = 32;

    bool stacked(int local) const { return locals_[local].stack_uses > 0; }
    bool dead(int position) const { return cells_[position] >= 0 && !stacked(cells_[position]); }
    int find(int cell) const;
    int live_between(int low, int high) const;
    void plain(Op op);
    void insert(int cell);
    void erase_top();
    void forget_dead_bottom();
    void move_left();
    void seek(int cell);
    void take_top(int local);
    void take_second(int local);
    void load(int local);
    void fetch(int local, bool other_way);
    void fetch_into_a(int local);
    void place_above(int local);
    void stage_pair(int x, int y, bool other_way);

    std::vector<Local>& locals_;
    Tokens& out_;
    const int return_depth_;
    std::array<int, kCapacity> cells_{};
    int size_ = 0;
    int head_ = 0;
    bool fits_ = true;
};

}  // namespace search
