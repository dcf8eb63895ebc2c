#include "codegen/node.hpp"

#include <algorithm>

namespace search {

namespace {

constexpr int kReach = 3;
constexpr int kMostStackedVariables = 6;
constexpr int kStartLabel = 0;
constexpr int kBlockLabel = 1;
constexpr int kFirstPhraseLabel = 2;
// Past this no outlining will save a node, and trying it would slow the search.
constexpr int kHopelessWords = 600;

constexpr VariableSet bit(int variable) { return VariableSet{1} << variable; }

bool is_transfer(const NodeStep& step) {
    return step.action == Action::Receive || step.action == Action::Send;
}

}  // namespace

NodeCompiler::NodeCompiler(const Problem& problem)
    : problem_(problem),
      endless_(endless_control(kFlagBlock)),
      coder_(problem),
      outliner_(problem),
      defined_at_(problem.values() + 1) {}

// A wire or a table's server does the same few steps over and over, whatever the block. It needs
// one copy of them and no control at all. Returns how many they are, or 0.
int NodeCompiler::period_of(const std::vector<NodeStep>& steps) {
    const int size = static_cast<int>(steps.size());
    for (int i = 0; i < size; ++i) {
        if (steps[i].action == Action::Read || steps[i].action == Action::Write) return 0;
        for (int k = 0; k < steps[i].output_count; ++k) {
            defined_at_[steps[i].outputs[k]] = i * kMostOperands + k;
        }
    }
    const auto repeats = [&](int i, int period) {
        const NodeStep& first = steps[i - period];
        const NodeStep& again = steps[i];
        if (first.action != again.action || first.subject != again.subject) return false;
        if (i % period != 0 && again.block != steps[i - 1].block) return false;
        for (int k = 0; k < again.input_count; ++k) {
            const int source = defined_at_[again.inputs[k]];
            if (source != defined_at_[first.inputs[k]] + period * kMostOperands) return false;
        }
        return true;
    };
    for (int period = 1; period <= size; ++period) {
        if (steps[period - 1].block != steps[0].block) break;
        if (size % period != 0) continue;
        int i = period;
        while (i < size && repeats(i, period)) ++i;
        if (i == size) return period;
    }
    return 0;
}

void NodeCompiler::choose_control(const std::vector<NodeStep>& steps, int period) {
    active_.clear();
    for (const NodeStep& step : steps) {
        if (active_.empty() || active_.back() != step.block) active_.push_back(step.block);
    }
    if (period > 0) {
        control_ = &endless_;
    } else {
        auto found = controls_.find(active_);
        if (found == controls_.end()) {
            found = controls_.emplace(active_, derive_control(problem_, active_)).first;
        }
        control_ = &found->second;
    }
    const size_t count = control_->chains.size();
    if (orders_.size() < count) {
        orders_.resize(count);
        stack_code_.resize(count);
        chains_.resize(count);
    }
    for (size_t chain = 0; chain < count; ++chain) {
        std::vector<int>& order = orders_[chain];
        order.clear();
        for (int i = 0; i < period; ++i) order.push_back(i);
        if (period > 0) break;
        for (const int block : control_->chains[chain].blocks) {
            auto step = std::ranges::lower_bound(steps, block, {}, &NodeStep::block);
            for (; step != steps.end() && step->block == block; ++step) {
                order.push_back(static_cast<int>(step - steps.begin()));
            }
        }
    }
}

// Numbers variables as the hottest code meets them, so that A often just steps to the next.
bool NodeCompiler::number_variables(std::vector<NodeStep>& steps) {
    variables_.clear();
    for (const int chain : control_->hottest_first) {
        for (const int index : orders_[chain]) {
            NodeStep& step = steps[index];
            if (step.action != Action::Read && step.action != Action::Write) continue;
            auto variable = std::ranges::find(variables_, step.subject, &Variable::global);
            if (variable == variables_.end())
                variable = variables_.insert(variable, {step.subject});
            step.subject = static_cast<int>(variable - variables_.begin());
            if (step.action == Action::Write && variable->heat == 0) {
                variable->heat = control_->chains[chain].runs;
                variable->rank = index;
            }
        }
    }
    return variables_.size() < kRamWords;
}

void NodeCompiler::find_live_variables(const std::vector<NodeStep>& steps) {
    const int count = static_cast<int>(control_->chains.size());
    live_in_.assign(count, 0);
    live_out_.assign(count, 0);
    if (variables_.empty()) return;
    std::vector<VariableSet> written(count, 0);
    for (int chain = 0; chain < count; ++chain) {
        for (const int index : orders_[chain]) {
            const NodeStep& step = steps[index];
            if (step.action == Action::Read) live_in_[chain] |= bit(step.subject) & ~written[chain];
            if (step.action == Action::Write) written[chain] |= bit(step.subject);
        }
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (int chain = count - 1; chain >= 0; --chain) {
            VariableSet out = 0;
            for (const int next : control_->chains[chain].successors) out |= live_in_[next];
            changed |= out != live_out_[chain];
            live_out_[chain] = out;
            live_in_[chain] |= out & ~written[chain];
        }
    }
}

// Gives each table and variable its place in RAM or on the stack.
void NodeCompiler::lay_out(NodeJob& job, VariableSet stacked) {
    const auto size = [&](const TableSite& site) { return problem_.tables[site.table].words; };
    origin_ = 0;
    for (TableSite& site : job.sites) {
        site.base = origin_;
        origin_ += size(site);
    }
    if (std::ssize(layouts_) < control_->joints) layouts_.resize(control_->joints);
    for (int joint = 0; joint < control_->joints; ++joint) layouts_[joint].clear();
    VariableSet live = 0;
    for (size_t chain = 0; chain < control_->chains.size(); ++chain) {
        live |= live_in_[chain];
        std::vector<int>& layout = layouts_[control_->chains[chain].entry_joint];
        for (VariableSet rest = live_in_[chain] & stacked; rest != 0; rest &= rest - 1) {
            const int variable = std::countr_zero(rest);
            if (std::ranges::find(layout, variable) == layout.end()) layout.push_back(variable);
        }
        // What changes least lies deepest, and the rest in the order in which it is made.
        std::ranges::sort(layout, {}, [&](int v) {
            return std::tuple(variables_[v].heat, variables_[v].rank, v);
        });
    }
    addresses_.clear();
    for (int variable = 0; variable < std::ssize(variables_); ++variable) {
        addresses_.push_back((live & ~stacked & bit(variable)) != 0 ? origin_++ : kNone);
    }
}

bool NodeCompiler::code_chains(const NodeJob& job, VariableSet stacked, bool cautious) {
    int scratch = 0;
    for (size_t index = 0; index < control_->chains.size(); ++index) {
        const Chain& chain = control_->chains[index];
        Frame frame{.entry = layouts_[chain.entry_joint],
                    .exit = layouts_[chain.exit_joint],
                    .stacked = stacked,
                    .live_out = live_out_[index],
                    .addresses = addresses_,
                    .flag = control_->flagged && index == 0 ? problem_.values() : kNone,
                    .scratch = origin_,
                    .return_depth = chain.return_depth,
                    .reach = kReach};
        if (frame.entry.size() > kMostStackedVariables) return false;
        int used = coder_.code(job.steps, orders_[index], frame, job.sites, stack_code_[index]);
        while (used == kNone && frame.reach > (cautious ? 0 : 1)) {
            --frame.reach;
            used = coder_.code(job.steps, orders_[index], frame, job.sites, stack_code_[index]);
        }
        if (used == kNone) return false;
        scratch = std::max(scratch, used);
    }
    origin_ += scratch;
    return true;
}

void NodeCompiler::point_registers(uint8_t hints) {
    pointers_.assign(control_->joints, {});
    for (const int chain : control_->hottest_first) {
        const int joint = control_->chains[chain].entry_joint;
        if (pointers_[joint].b != kNone) continue;
        pointers_[joint] = wanted_pointers(problem_, stack_code_[chain], (hints >> joint % 4) & 1);
        // With several ways in, setting a register on each may cost more than it saves.
        if ((hints >> (4 + joint % 4)) & 1) pointers_[joint].a = kNone;
    }
    for (size_t index = 0; index < control_->chains.size(); ++index) {
        const Chain& chain = control_->chains[index];
        chains_[index].code.clear();
        chains_[index].runs = chain.runs;
        assign_registers(problem_, stack_code_[index], pointers_[chain.entry_joint],
                         pointers_[chain.exit_joint], chain.return_depth, chains_[index].code);
    }
}

bool NodeCompiler::is_subroutine(int phrase) const {
    if (control_->references[phrase] < 2) return false;
    if (control_->phrases[phrase].leaf == kNone) return true;
    const Tokens& code = stack_code_[phrase];
    return code.size() > 3 ||
           std::ranges::any_of(code, [](const Token& token) { return token.form != Form::Plain; });
}

void NodeCompiler::spell(const std::vector<int>& sequence, int entry, int entry_label) {
    for (int i = 0; i < std::ssize(sequence); ++i) {
        if (i == entry) tokens_.push_back({.form = Form::Label, .argument = entry_label});
        if (is_subroutine(sequence[i])) {
            tokens_.push_back({Form::Branch, Op::Call, 0, kNone, kFirstPhraseLabel + sequence[i]});
        } else {
            spell_phrase(sequence[i]);
        }
    }
}

void NodeCompiler::spell_phrase(int index) {
    const Phrase& phrase = control_->phrases[index];
    if (phrase.leaf != kNone) {
        tokens_.push_back({.form = Form::Begin, .argument = index});
        tokens_.insert(tokens_.end(), chains_[index].code.begin(), chains_[index].code.end());
        tokens_.push_back({.form = Form::End, .argument = index});
        return;
    }
    const int top = next_label_++;
    const int entry = next_label_++;
    const auto start_counter = [&](int turns) {
        tokens_.push_back({Form::Plain, Op::Literal, 0, kNone, turns - 1});
        tokens_.push_back({Form::Plain, Op::Push});
    };
    const auto [outer, inner, first_inner] = counters_for(phrase.count);
    const int outer_top = outer > 1 ? next_label_++ : kNone;
    const bool jumps_in = phrase.entry > 0 || first_inner != inner;
    if (outer > 1) start_counter(outer);
    if (outer == 1 || jumps_in) start_counter(first_inner);
    if (jumps_in) tokens_.push_back({Form::Branch, Op::Jump, 0, kNone, entry});
    if (outer > 1) {
        tokens_.push_back({.form = Form::Label, .argument = outer_top});
        start_counter(inner);
    }
    tokens_.push_back({.form = Form::Label, .argument = top});
    spell(phrase.body, jumps_in ? phrase.entry : kNone, entry);
    tokens_.push_back({Form::Branch, Op::Next, 0, kNone, top});
    if (outer > 1) tokens_.push_back({Form::Branch, Op::Next, 0, kNone, outer_top});
}

// A call that ends a subroutine becomes a jump.
void NodeCompiler::end_subroutine() {
    Token& last = tokens_.back().form == Form::End ? tokens_.end()[-2] : tokens_.back();
    if (last.form == Form::Branch && last.op == Op::Call) {
        last.op = Op::Jump;
    } else {
        tokens_.push_back({Form::Plain, Op::Return});
    }
}

// Subroutines come first, so that a call knows whether it reaches its target from slot 2.
void NodeCompiler::assemble(const NodeJob& job, Packed& packed) {
    tokens_.clear();
    next_label_ = outlined_.first_label + static_cast<int>(outlined_.subroutines.size());
    const auto label = [&](int name) { tokens_.push_back({Form::Label, {}, 0, kNone, name}); };
    const auto branch = [&](Op op, int to) { tokens_.push_back({Form::Branch, op, 0, kNone, to}); };
    for (int i = 0; i < std::ssize(outlined_.subroutines); ++i) {
        label(outlined_.first_label + i);
        tokens_.insert(tokens_.end(), outlined_.subroutines[i].begin(),
                       outlined_.subroutines[i].end());
        end_subroutine();
    }
    for (int phrase = 0; phrase < std::ssize(control_->phrases); ++phrase) {
        if (!is_subroutine(phrase)) continue;
        label(kFirstPhraseLabel + phrase);
        spell_phrase(phrase);
        end_subroutine();
    }
    label(kStartLabel);
    if (control_->flagged) {
        const bool flag_in_the_way = !layouts_[control_->chains[0].exit_joint].empty();
        spell_phrase(0);
        branch(Op::If, kBlockLabel);
        if (flag_in_the_way) tokens_.push_back({Form::Plain, Op::Drop});
        spell(control_->session, kNone, kNone);
        branch(Op::Jump, kStartLabel);
        label(kBlockLabel);
        if (flag_in_the_way) tokens_.push_back({Form::Plain, Op::Drop});
    }
    spell(control_->block, kNone, kNone);
    branch(Op::Jump, kStartLabel);

    packed.delays.resize(job.steps.size());
    packed.tails.resize(control_->chains.size());
    pack({problem_, job.sites, outlined_.repeats}, tokens_, origin_, packed);
    final_ = &packed;
}

void NodeCompiler::shrink(const NodeJob& job) {
    const std::span chains(chains_.data(), control_->chains.size());
    for (bool exhausted = false; !exhausted && final_->end > kRamWords;) {
        float saved = 0;
        do {
            const float saving = outliner_.outline_once(chains, outlined_, surcharges_);
            exhausted = saving == 0;
            saved += saving;
        } while (!exhausted && saved + 1 < static_cast<float>(final_->end - kRamWords));
        if (saved > 0) assemble(job, shrunk_);
    }
}

void NodeCompiler::report(const NodeJob& job, int period, NodeCost& cost) const {
    cost.words = final_->end;
    cost.has_code = true;
    cost.delays = timed_.delays;
    for (size_t index = 0; index < control_->chains.size(); ++index) {
        const Chain& chain = control_->chains[index];
        cost.tails.push_back({chain.blocks.back(), timed_.tails[index] + chain.overhead});
    }
    for (const auto [chain, step, time] : surcharges_) {
        (step != kNone ? cost.delays[step] : cost.tails[chain].time) += time;
    }
    if (period > 0) {
        const auto first = std::ranges::find_if(job.steps, is_transfer) - job.steps.begin();
        // The way round the loop is over by the time a block starts, unless words queue up.
        const float round = cost.tails[0].time;
        cost.tails.clear();
        for (int i = period; i < std::ssize(job.steps); ++i)
            cost.delays[i] = cost.delays[i % period];
        for (auto i = first; i < std::ssize(job.steps); i += period) {
            if (i >= period && job.steps[i - period].block == job.steps[i].block) {
                cost.delays[i] += round;
            } else {
                cost.tails.push_back({job.steps[i].block, round});
            }
        }
    }
    const std::vector<float>& runs = problem_.weights;
    for (size_t i = 0; i < job.steps.size(); ++i) {
        if (!is_transfer(job.steps[i])) continue;
        cost.busy += (cost.delays[i] + kTransferTime) * runs[job.steps[i].block];
    }
    for (const auto [block, time] : cost.tails) cost.busy += time * runs[block];
}

void NodeCompiler::compile(NodeJob& job, const std::vector<uint8_t>& prefers_stack,
                           NodeCost& cost) {
    cost.words = 0;
    cost.has_code = false;
    cost.busy = 0;
    cost.tails.clear();
    if (job.steps.empty()) return cost.delays.clear();
    const auto give_up = [&] {
        cost.words = kHopelessWords + 4 * static_cast<int>(job.steps.size());
        cost.delays.assign(job.steps.size(), 0);
    };
    if (std::ssize(job.steps) > 8 * kHopelessWords) return give_up();

    const int period = period_of(job.steps);
    choose_control(job.steps, period);
    const auto too_deep = [](const Chain& chain) { return chain.return_depth > kReturnCells; };
    if (std::ranges::any_of(control_->chains, too_deep)) return give_up();
    if (!number_variables(job.steps)) return give_up();
    find_live_variables(job.steps);
    VariableSet stacked = 0;
    for (int i = 0; i < std::ssize(variables_); ++i) {
        if (prefers_stack[variables_[i].global]) stacked |= bit(i);
    }
    lay_out(job, stacked);
    while (!code_chains(job, stacked, stacked == 0)) {
        if (stacked == 0) return give_up();
        // The coldest half goes to RAM.
        for (int drop = (std::popcount(stacked) + 1) / 2; drop > 0; --drop) {
            stacked &= ~std::bit_floor(stacked);
        }
        lay_out(job, stacked);
    }
    point_registers(job.hints);

    outlined_.repeats.clear();
    outlined_.subroutines.clear();
    outlined_.first_label = kFirstPhraseLabel + static_cast<int>(control_->phrases.size());
    surcharges_.clear();
    assemble(job, timed_);
    if (timed_.end <= kHopelessWords) shrink(job);
    report(job, period, cost);
}

NodeImage NodeCompiler::image(const NodeJob& job) const {
    const int joint = control_->chains[control_->first_chain].entry_joint;
    return {.origin = origin_,
            .start = final_->labels[kStartLabel],
            .code = final_->words,
            .sites = job.sites,
            .pointers = pointers_[joint],
            .stack_cells = static_cast<int>(layouts_[joint].size())};
}

}  // namespace search
