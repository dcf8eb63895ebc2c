#include "codegen/stack.hpp"

#include <algorithm>

namespace search {

namespace {

constexpr bool has(VariableSet set, int variable) { return (set >> variable) & 1; }

std::span<const int> inputs_of(const NodeStep& step) {
    return {step.inputs.data(), step.input_count};
}
std::span<const int> outputs_of(const NodeStep& step) {
    return {step.outputs.data(), step.output_count};
}

// Writes out a snippet whose accesses may share A and B with the code around it.
void expand(const Snippet& snippet, const TableSite& site, StackModel& stacks) {
    for (const auto [op, argument] : snippet.code) {
        const bool table = op == Op::ReadTable || op == Op::WriteTable;
        if (!table && op != Op::ReadBank && op != Op::WriteBank) {
            stacks.emit({.form = Form::Plain, .op = op, .argument = argument}, snippet.return_peak);
            continue;
        }
        stacks.emit({.form = Form::Access,
                     .op = op == Op::ReadTable || op == Op::ReadBank ? Op::Fetch : Op::Store,
                     .argument = table ? site.base + argument : site.ports[0]},
                    snippet.return_peak);
    }
}

}  // namespace

int StackCoder::new_local(uint8_t hints) {
    locals_.emplace_back();
    lives_.push_back({.hints = hints});
    return static_cast<int>(locals_.size()) - 1;
}

// Replaces values by locals. A variable on the stack is only a name for a local, so reading and
// writing it leaves no task behind.
void StackCoder::number_values(std::span<const NodeStep> steps, std::span<const int> order,
                               const Frame& frame) {
    std::array<int, kRamWords> held, last_write;
    std::fill_n(held.begin(), frame.addresses.size(), kNone);
    for (const int variable : frame.entry) {
        held[variable] = new_local(0);
        lives_.back().on_entry = true;
    }
    for (const int index : order) {
        if (steps[index].action == Action::Write) last_write[steps[index].subject] = index;
    }
    const auto use = [&](int local) {
        ++lives_[local].uses;
        lives_[local].last_use = static_cast<int>(tasks_.size());
        return local;
    };
    for (const int index : order) {
        NodeStep step = steps[index];
        if (step.action == Action::Read && held[step.subject] != kNone) {
            local_of_value_[step.outputs[0]] = held[step.subject];
            continue;
        }
        if (step.action == Action::Write) {
            held[step.subject] = local_of_value_[step.inputs[0]];
            const VariableSet stored = frame.live_out & ~frame.stacked;
            if (!has(stored, step.subject) || last_write[step.subject] != index) continue;
        }
        for (int i = 0; i < step.input_count; ++i) {
            step.inputs[i] = use(local_of_value_[step.inputs[i]]);
        }
        for (int i = 0; i < step.output_count; ++i) {
            step.outputs[i] = local_of_value_[step.outputs[i]] = new_local(step.hints);
        }
        if (step.action == Action::Read) lives_.back().variable = step.subject;
        tasks_.push_back({step, index});
    }
    for (const int variable : frame.exit) {
        const bool matters = has(frame.live_out, variable) && held[variable] != kNone;
        layout_.push_back(matters ? use(held[variable]) : kNone);
    }
    if (frame.flag != kNone) layout_.push_back(use(local_of_value_[frame.flag]));

    // A value cannot wait in its variable's word past the store that replaces it.
    for (int now = 0; now < std::ssize(tasks_); ++now) {
        if (tasks_[now].step.action != Action::Write) continue;
        for (Life& life : lives_) {
            if (life.variable == tasks_[now].step.subject && life.last_use > now) {
                life.variable = kNone;
            }
        }
    }
}

// A value is served from the stacks until a use finds it under too many others.
void StackCoder::choose_homes(const Frame& frame) {
    recent_.clear();
    for (int local = 0; local < std::ssize(frame.entry); ++local) {
        if (lives_[local].uses > 0) recent_.push_back(local);
    }
    const auto evict = [&](int local) {
        lives_[local].spilled = true;
        std::erase(recent_, local);
    };
    for (const Task& task : tasks_) {
        for (const int local : inputs_of(task.step)) {
            Life& life = lives_[local];
            if (life.spilled) continue;
            const auto depth = recent_.end() - std::ranges::find(recent_, local) - 1;
            const bool other_home = (life.hints & kOtherHome) != 0 && frame.reach > 0;
            // A word that already has a home in RAM is cheaper to fetch than to dig out.
            const int reach = life.variable != kNone ? frame.reach / 2 : frame.reach;
            const bool deep = depth >= task.step.input_count + reach;
            const bool buried = depth >= task.step.input_count;
            if (!life.on_entry && (other_home ? buried && !deep : deep)) {
                evict(local);
                continue;
            }
            std::erase(recent_, local);
            if (++life.seen < life.uses) recent_.push_back(local);
        }
        for (const int local : outputs_of(task.step)) {
            if (lives_[local].uses > 0) recent_.push_back(local);
        }
        for (size_t i = 0; std::ssize(recent_) > 3 + 2 * frame.reach && i < recent_.size();) {
            lives_[recent_[i]].on_entry ? void(++i) : evict(recent_[i]);
        }
    }
    for (size_t local = 0; local < lives_.size(); ++local) {
        const Life& life = lives_[local];
        if (!life.spilled) {
            locals_[local].stack_uses = life.uses;
        } else if (life.variable != kNone) {
            locals_[local] = {life.seen, frame.addresses[life.variable]};
        } else {
            locals_[local].stack_uses = life.seen + 1;
        }
    }
}

void StackCoder::spill(int local, const Frame& frame, int now, StackModel& stacks) {
    auto word = std::ranges::find_if(scratch_busy_until_, [&](int until) { return until <= now; });
    if (word == scratch_busy_until_.end()) word = scratch_busy_until_.emplace(word);
    *word = lives_[local].last_use;
    const int address = frame.scratch + static_cast<int>(word - scratch_busy_until_.begin());
    stacks.stage({&local, 1}, false, false);
    stacks.emit({.form = Form::Access, .op = Op::Store, .argument = address});
    stacks.consume(1, 0);
    locals_[local].address = address;
}

void StackCoder::perform(const Task& task, const Frame& frame, const std::vector<TableSite>& sites,
                         StackModel& stacks) {
    const NodeStep& step = task.step;
    const bool other_way = (step.hints & kOtherWay) != 0;
    if (step.action == Action::Compute) {
        const Snippet& snippet = problem_.snippets[step.subject];
        stacks.stage(inputs_of(step), snippet.commutes, other_way);
        if (snippet.addresses) {
            expand(snippet, site_of(sites, snippet.table), stacks);
        } else {
            const bool hoisted = snippet.leads_with_literal && step.input_count == 1 &&
                                 stacks.hoist_literal(snippet.code[0].argument);
            stacks.emit({.form = Form::Snippet,
                         .op = hoisted ? Op::Literal : Op::Nop,
                         .argument = step.subject},
                        snippet.return_peak);
        }
        return stacks.consume(step.input_count, snippet.data_peak);
    }
    const bool transfer = step.action == Action::Receive || step.action == Action::Send;
    stacks.stage(inputs_of(step), false, other_way);
    stacks.emit({.form = Form::Access,
                 .op = step.input_count > 0 ? Op::Store : Op::Fetch,
                 .step = static_cast<int16_t>(transfer ? task.index : kNone),
                 .argument = transfer ? step.subject : frame.addresses[step.subject],
                 .hints = step.hints});
    stacks.consume(step.input_count, 0);
}

int StackCoder::code(std::span<const NodeStep> steps, std::span<const int> order,
                     const Frame& frame, const std::vector<TableSite>& sites, Tokens& out) {
    locals_.clear();
    lives_.clear();
    tasks_.clear();
    layout_.clear();
    scratch_busy_until_.clear();
    out.clear();
    number_values(steps, order, frame);
    choose_homes(frame);

    StackModel stacks(locals_, out, frame.return_depth);
    for (int local = 0; local < std::ssize(frame.entry); ++local) stacks.push(local);
    for (int now = 0; now < std::ssize(tasks_); ++now) {
        const NodeStep& step = tasks_[now].step;
        if (step.action == Action::Read && locals_[step.outputs[0]].stack_uses == 0) continue;
        perform(tasks_[now], frame, sites, stacks);
        for (const int local : outputs_of(step)) stacks.push(local);
        for (int i = step.output_count - 1; i >= 0; --i) {
            const int local = step.outputs[i];
            if (lives_[local].spilled && lives_[local].variable == kNone) {
                spill(local, frame, now, stacks);
            }
        }
        if ((step.hints & kStash) != 0 && frame.reach > 0 && step.output_count == 1 &&
            !lives_[step.outputs[0]].spilled && lives_[step.outputs[0]].uses > 0) {
            stacks.stash_top();
        }
        if (!stacks.fits()) return kNone;
    }
    stacks.arrange(layout_);
    return stacks.fits() ? static_cast<int>(scratch_busy_until_.size()) : kNone;
}

}  // namespace search
