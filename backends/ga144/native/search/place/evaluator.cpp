#include "place/evaluator.hpp"

#include <algorithm>

namespace search {

namespace {

NodeStep step_of(const Atom& atom, uint8_t hints) {
    const Action action = atom.role == Role::Compute ? Action::Compute
                          : atom.role == Role::Read  ? Action::Read
                                                     : Action::Write;
    NodeStep step{action,
                  hints,
                  static_cast<uint8_t>(atom.inputs.size()),
                  static_cast<uint8_t>(atom.outputs.size()),
                  atom.block,
                  atom.subject,
                  {},
                  {}};
    std::ranges::copy(atom.inputs, step.inputs.begin());
    std::ranges::copy(atom.outputs, step.outputs.begin());
    return step;
}

NodeStep step_of(const Event& hop, Cell cell) {
    const int port = port_between(hop.from, hop.to);
    if (cell == hop.to) return {Action::Receive, hop.hints, 0, 1, hop.block, port, {}, {hop.value}};
    return {Action::Send, hop.hints, 1, 0, hop.block, port, {hop.value}, {}};
}

}  // namespace

Evaluator::Evaluator(const Problem& problem, const Tuning& tuning, ChipPlan& plan)
    : problem_(problem),
      tuning_(tuning),
      plan_(plan),
      compiler_(problem),
      estimator_(problem, tuning),
      timer_(problem, tuning, plan) {}

int64_t Evaluator::work() const {
    return work_ + compiler_.tokens_searched() * tuning_.outline_work + timer_.work();
}

void Evaluator::set_estimating(bool estimating) {
    estimating_ = estimating;
    NodeCost guess;
    for (Cell cell = 0; estimating && cell < kCells; ++cell) {
        estimator_.estimate(plan_, cell, 1, guess);
        // A small node says little of what it would come to as it fills.
        const float scale = (costs_[cell].words + tuning_.scale_damping_words) /
                            (guess.words + tuning_.scale_damping_words);
        scales_[cell] = std::clamp(scale, tuning_.least_scale, tuning_.most_scale);
    }
}

void Evaluator::compile(Cell cell, NodeCost& cost) {
    if (estimating_) {
        work_ += (std::ssize(plan_.schedules[cell]) + 4) * tuning_.estimated_step_work;
        return estimator_.estimate(plan_, cell, scales_[cell], cost);
    }
    job_.steps.clear();
    job_.sites.clear();
    job_.hints = plan_.node_hints[cell];
    for (const int index : plan_.schedules[cell]) {
        if (index >= std::ssize(problem_.atoms)) {
            job_.steps.push_back(step_of(plan_.events[index], cell));
            continue;
        }
        job_.steps.push_back(step_of(problem_.atoms[index], plan_.events[index].hints));
        const int table = problem_.table_of(problem_.atoms[index]);
        if (table == kNone || std::ranges::count(job_.sites, table, &TableSite::table)) continue;
        TableSite& site = job_.sites.emplace_back(TableSite{table, 0, {}});
        for (int part = 0; part < problem_.tables[table].banks; ++part) {
            site.ports[part] = port_between(cell, plan_.placement.bank_of(cell, table, part));
        }
    }
    // The largest first: a table at address 0, or aligned to its size, is cheaper to index.
    std::ranges::sort(job_.sites, {}, [&](const TableSite& site) {
        return std::pair(-problem_.tables[site.table].words, site.table);
    });
    compiler_.compile(job_, plan_.prefers_stack, cost);
    work_ += (std::ssize(job_.steps) + 10) * tuning_.step_work;
}

void Evaluator::publish(Cell cell) {
    words_[cell] = costs_[cell].words;
    timer_.publish(cell, costs_[cell], spares_[cell]);
}

Score Evaluator::recompile(const std::vector<Cell>& cells) {
    for (const Cell cell : cells) {
        std::swap(costs_[cell], spares_[cell]);
        changed_.push_back(cell);
        if (!plan_.placement.is_host(cell)) compile(cell, costs_[cell]);
        publish(cell);
    }
    Score score{.nodes = plan_.placement.hosts()};
    for (Cell cell = 0; cell < kCells; ++cell) {
        const int words = words_[cell];
        score.nodes += words > 0 || plan_.placement.banks[cell].table != kNone;
        score.words += words;
        score.busy += costs_[cell].busy;
        if (words <= kRamWords) continue;
        const auto over = static_cast<float>(words - kRamWords);
        score.overflow += words - kRamWords;
        score.crowding += over * (1 + over / tuning_.doubling_overflow) * (1 + history_[cell]);
    }
    return score;
}

void Evaluator::update_history(float growth, float fading) {
    for (Cell cell = 0; cell < kCells; ++cell) {
        history_[cell] = history_[cell] * (1 - fading) + (words_[cell] > kRamWords ? growth : 0);
    }
}

void Evaluator::undo() {
    for (const Cell cell : changed_) {
        std::swap(costs_[cell], spares_[cell]);
        publish(cell);
    }
    changed_.clear();
}

// Spreads each run of atoms over the time in which the node works on it.
void Evaluator::rekey_atoms(Cell cell) {
    const std::vector<int>& schedule = plan_.schedules[cell];
    const auto is_hop = [&](int event) { return event >= std::ssize(problem_.atoms); };
    for (size_t first = 0; first < schedule.size();) {
        if (is_hop(schedule[first])) {
            ++first;
            continue;
        }
        const int block = plan_.events[schedule[first]].block;
        const auto in_block = [&](size_t i) {
            return i < schedule.size() && plan_.events[schedule[i]].block == block;
        };
        size_t end = first;
        double length = 0;
        for (; in_block(end) && !is_hop(schedule[end]); ++end) {
            const Atom& atom = problem_.atoms[schedule[end]];
            length += 1 + (atom.role == Role::Compute ? problem_.snippets[atom.subject].time : 0);
        }
        double start = base_key(block);
        if (in_block(first - 1)) {
            start = plan_.events[schedule[first - 1]].key;
            if (in_block(end)) length = std::min(length, plan_.events[schedule[end]].key - start);
        } else if (in_block(end)) {
            start = plan_.events[schedule[end]].key - length;
        }
        const double step = length / static_cast<double>(end - first + 1);
        for (; first < end; ++first) plan_.events[schedule[first]].key = start += step;
    }
}

// A hop of a loop is measured in its last turn but one, since the last leads out of the loop.
void Evaluator::note_slack() {
    constexpr double kAmple = 255;
    std::vector<double> slacks(trace_.size(), problem_.goal == Goal::Latency ? kAmple : 0);
    std::vector<uint8_t> seen(plan_.events.size(), 0);
    for (int index = static_cast<int>(trace_.size()) - 1; index >= 0; --index) {
        const Rendezvous& rendezvous = trace_[index];
        Event& hop = plan_.events[rendezvous.hop];
        if (hop.to == plan_.placement.drain) slacks[index] = 0;
        const bool typical = seen[rendezvous.hop] < 2;
        seen[rendezvous.hop] += typical;
        if (typical) hop.slack = static_cast<uint8_t>(slacks[index]);
        for (const int side : {0, 1}) {
            const double wait = std::ranges::max(rendezvous.arrival) - rendezvous.arrival[side];
            if (typical) hop.waits[side] = static_cast<uint8_t>(std::min(wait, kAmple));
            if (rendezvous.previous[side] == kNone) continue;
            double& earlier = slacks[rendezvous.previous[side]];
            earlier = std::min(earlier, slacks[index] + wait);
        }
    }
}

void Evaluator::rekey() {
    std::vector<double> moments(plan_.events.size());
    trace_.clear();
    timer_.latency(0, &trace_);
    note_slack();
    for (const Rendezvous& rendezvous : trace_) moments[rendezvous.hop] = rendezvous.end;
    for (int block = 0; block < problem_.blocks(); ++block) {
        std::vector<int>& hops = plan_.hops[block];
        if (hops.empty() || moments[hops[0]] == 0) continue;  // the goal does not time it
        std::ranges::sort(hops, {}, [&](int hop) { return std::pair(moments[hop], hop); });
        // A node that runs far ahead must not push the others' keys into the next block.
        double key = base_key(block);
        for (size_t i = 0; i < hops.size(); ++i) {
            if (i > 0) key += std::clamp(moments[hops[i]] - moments[hops[i - 1]], kTick, 500.0);
            plan_.events[hops[i]].key = key;
        }
    }
    for (Cell cell = 0; cell < kCells; ++cell) rekey_atoms(cell);
}

void Evaluator::trace_slow_nodes(Random& random, std::vector<int>& events) const {
    const PerCell<double>& spans = timer_.spans();
    const double least = std::ranges::max(spans) * (1 - tuning_.nearly_slowest * random.unit());
    for (Cell cell = 0; cell < kCells; ++cell) {
        if (spans[cell] < least) continue;
        events.insert(events.end(), plan_.schedules[cell].begin(), plan_.schedules[cell].end());
    }
}

void Evaluator::trace_critical_path(Random& random, std::vector<int>& events) const {
    if (problem_.goal == Goal::Period) return trace_slow_nodes(random, events);
    int index = static_cast<int>(trace_.size()) - 1;
    while (index > 0 && plan_.events[trace_[index].hop].to != plan_.placement.drain) --index;
    while (index != kNone) {
        const Rendezvous& rendezvous = trace_[index];
        const double doubt = tuning_.nearly_late * (2 * random.unit() - 1);
        const bool receiver_late = rendezvous.arrival[1] + doubt > rendezvous.arrival[0];
        const Event& hop = plan_.events[rendezvous.hop];
        const std::vector<int>& schedule = plan_.schedules[receiver_late ? hop.to : hop.from];
        auto event = std::ranges::find(schedule, rendezvous.hop);
        events.push_back(*event);
        while (event != schedule.begin() && *--event < std::ssize(problem_.atoms)) {
            events.push_back(*event);
        }
        index = rendezvous.previous[receiver_late];
    }
}

NodeImage Evaluator::image(Cell cell) {
    compile(cell, spares_[cell]);
    return compiler_.image(job_);
}

}  // namespace search
