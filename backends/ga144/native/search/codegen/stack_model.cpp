#include "codegen/stack_model.hpp"

#include <algorithm>

namespace search {

void StackModel::emit(Token token, int return_cells) {
    const int depth = return_depth_ + size_ - head_ + return_cells;
    fits_ &= depth <= kReturnCells;
    token.return_peak = static_cast<int8_t>(depth);
    out_.push_back(token);
}

// A head that moves away and straight back need not move.
void StackModel::plain(Op op) {
    const bool undoes =
        !out_.empty() && out_.back().form == Form::Plain &&
        (op == Op::Pop ? out_.back().op == Op::Push : op == Op::Push && out_.back().op == Op::Pop);
    undoes ? out_.pop_back() : emit({Form::Plain, op});
}

bool StackModel::hoist_literal(int number) {
    if (out_.empty() || out_.back().op != Op::Fetch || out_.back().step == kNone) return false;
    out_.insert(out_.end() - 1, {Form::Plain, Op::Literal, out_.back().return_peak, kNone, number});
    return true;
}

int StackModel::find(int cell) const {
    int position = 0;
    while (cells_[position] != cell) ++position;
    return position;
}

int StackModel::live_between(int low, int high) const {
    int count = 0;
    for (int position = low + 1; position < high; ++position) count += !dead(position);
    return count;
}

void StackModel::forget_dead_bottom() {
    int count = 0;
    while (count < head_ && dead(count)) ++count;
    if (count == 0) return;
    std::copy(cells_.begin() + count, cells_.begin() + size_, cells_.begin());
    size_ -= count;
    head_ -= count;
}

void StackModel::insert(int cell) {
    // The cell is written while dead ones still count, and one more stays free for an address.
    for (int position = size_++; position > head_; --position) {
        cells_[position] = cells_[position - 1];
    }
    cells_[head_++] = cell;
    forget_dead_bottom();
    fits_ &= head_ < kDataCells;
}

void StackModel::erase_top() {
    std::copy(cells_.begin() + head_, cells_.begin() + size_, cells_.begin() + head_ - 1);
    --head_;
    --size_;
}

void StackModel::push(int local) { insert(local); }

void StackModel::move_left() {
    --head_;
    plain(Op::Push);
}

// Moves the head until `cell` is in T, dropping the dead cells that it passes.
void StackModel::seek(int cell) {
    const int position = find(cell);
    while (head_ - 1 > position) {
        if (dead(head_ - 1)) {
            plain(Op::Drop);
            erase_top();
        } else {
            move_left();
        }
    }
    while (head_ - 1 < position) {
        plain(Op::Pop);
        ++head_;
    }
    forget_dead_bottom();
    fits_ &= head_ < kDataCells;
}

void StackModel::take_top(int local) {
    if (--locals_[local].stack_uses == 0) {
        cells_[head_ - 1] = kStaged;
    } else {
        plain(Op::Dup);
        insert(kStaged);
    }
}

void StackModel::take_second(int local) {
    --locals_[local].stack_uses;
    plain(Op::Over);
    insert(kStaged);
}

void StackModel::load(int local) {
    emit({.form = Form::Access, .op = Op::Fetch, .argument = locals_[local].address});
    insert(kStaged);
}

void StackModel::fetch(int local, bool other_way) {
    if (!stacked(local)) return load(local);
    const int position = find(local);
    // `over` leaves the original behind, which is free if it is still needed or at the bottom.
    const bool copy = (locals_[local].stack_uses > 1 || position == 0) != other_way;
    if (copy && position + 1 < head_) {
        if (position + 2 == head_) return take_second(local);
        if (!dead(position + 1) && cells_[position + 1] >= 0) {
            seek(cells_[position + 1]);
            return take_second(local);
        }
    }
    seek(local);
    take_top(local);
}

void StackModel::fetch_into_a(int local) {
    fetch(local, false);
    plain(Op::SetA);
    erase_top();
}

// T is staged; puts `local` on top of it.
void StackModel::place_above(int local) {
    if (!stacked(local)) return load(local);
    const int position = find(local);
    if (position == head_ - 2) return take_second(local);
    if (position == head_) {
        seek(local);
        const bool kept = locals_[local].stack_uses > 1;
        take_top(local);
        if (!kept) return;
        std::swap(cells_[head_ - 1], cells_[head_ - 2]);
        return move_left();
    }
    cells_[head_ - 1] = kAnchor;
    fetch_into_a(local);
    seek(kAnchor);
    cells_[head_ - 1] = kStaged;
    plain(Op::A);
    insert(kStaged);
}

void StackModel::stage_pair(int x, int y, bool other_way) {
    if (!stacked(x)) std::swap(x, y);
    if (!stacked(y) || x == y) {
        fetch(x, other_way);
        return place_above(y);
    }
    if (find(x) > find(y)) std::swap(x, y);
    const int low = find(x);
    const int high = find(y);
    const bool keep_x = locals_[x].stack_uses > 1;
    const bool keep_y = locals_[y].stack_uses > 1;
    if (high == low + 1) {
        seek(y);
        if (keep_y && (keep_x || low == 0) != other_way) {
            take_second(x);
            return take_second(y);
        }
        if (keep_y) {
            plain(Op::Dup);
            insert(y);
            move_left();
        }
        --locals_[y].stack_uses;
        cells_[head_ - 1] = kStaged;
        if (keep_x) return take_second(x);
        --locals_[x].stack_uses;
        cells_[head_ - 2] = kStaged;
        return;
    }
    if (live_between(low, high) == 0) {
        seek(x);
        take_top(x);
        return place_above(y);
    }
    if (live_between(low, high) == 1 && !dead(low + 1) && !other_way) {
        seek(cells_[low + 1]);
        take_second(x);
        return place_above(y);
    }
    if (std::abs(head_ - 1 - low) < std::abs(head_ - 1 - high)) std::swap(x, y);
    fetch_into_a(y);
    fetch(x, false);
    plain(Op::A);
    insert(kStaged);
}

void StackModel::stage(std::span<const int> operands, bool commutes, bool other_way) {
    if (operands.empty()) return;
    if (commutes) return stage_pair(operands[0], operands[1], other_way);
    fetch(operands[0], other_way);
    for (const int operand : operands.subspan(1)) place_above(operand);
}

void StackModel::consume(int count, int data_peak) {
    for (int i = 0; i < count; ++i) erase_top();
    forget_dead_bottom();
    fits_ &= head_ + data_peak <= kDataCells;
}

void StackModel::arrange(std::span<const int> layout) {
    bool started = false;
    for (size_t i = 0; i < layout.size() && fits_; ++i) {
        const int local = layout[i];
        if (local == kNone) {
            // Whatever lies under the first real value will do for the ones before it.
            if (started) {
                plain(Op::Dup);
                insert(kStaged);
            }
        } else if (started) {
            place_above(local);
        } else {
            started = true;
            int position = stacked(local) ? find(local) : size_;
            size_t end = i;
            while (end < layout.size() && position < size_ && cells_[position] == layout[end] &&
                   locals_[layout[end]].stack_uses == 1) {
                ++position;
                ++end;
            }
            if (end < i + 2) {
                fetch(local, false);
                continue;
            }
            seek(layout[end - 1]);
            for (size_t k = i; k < end; ++k) {
                cells_[find(layout[k])] = kStaged;
                locals_[layout[k]].stack_uses = 0;
            }
            i = end - 1;
        }
    }
}

}  // namespace search
