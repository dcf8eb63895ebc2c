#include "judge.hpp"

#include <algorithm>

namespace search {

namespace {

// Work is counted in units of about what timing one hop takes.
constexpr int kStepWork = 100;
constexpr int kDraftStepWork = 14;
constexpr int kFoldWork = 10;
// Overflow costs more as it grows, or it would gather in one node, from which no move frees it.
constexpr float kDoublingOverflow = 10;
constexpr double kNearlyLate = 12;  // nanoseconds
constexpr double kNearlySlowest = 0.25;

Step step_of(const Atom& atom, uint8_t hints) {
    const Action action = atom.role == Role::Compute ? Action::Compute
                          : atom.role == Role::Read  ? Action::Read
                                                     : Action::Write;
    Step step{action,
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

Step step_of(const Event& hop, Cell cell) {
    const int port = port_between(hop.from, hop.to);
    if (cell == hop.to) return {Action::Receive, hop.hints, 0, 1, hop.block, port, {}, {hop.value}};
    return {Action::Send, hop.hints, 1, 0, hop.block, port, {hop.value}, {}};
}

}  // namespace

Judge::Judge(const Problem& problem, Plan& plan)
    : problem_(problem),
      plan_(plan),
      compiler_(problem),
      drafter_(problem),
      timer_(problem, plan) {}

int64_t Judge::work() const {
    return work_ + compiler_.tokens_searched() * kFoldWork + timer_.work();
}

void Judge::set_drafting(bool drafting) {
    drafting_ = drafting;
    NodeCost draft;
    for (Cell cell = 0; drafting && cell < kCells; ++cell) {
        drafter_.estimate(plan_, cell, 1, draft);
        // A small node says little of what it would come to as it fills.
        const float scale = (costs_[cell].words + 20.0f) / (draft.words + 20.0f);
        scales_[cell] = std::clamp(scale, 0.6f, 1.4f);
    }
}

void Judge::compile(Cell cell, NodeCost& cost) {
    if (drafting_) {
        work_ += (std::ssize(plan_.agendas[cell]) + 4) * kDraftStepWork;
        return drafter_.estimate(plan_, cell, scales_[cell], cost);
    }
    job_.steps.clear();
    job_.sites.clear();
    job_.hints = plan_.node_hints[cell];
    for (const int index : plan_.agendas[cell]) {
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
    work_ += (std::ssize(job_.steps) + 10) * kStepWork;
}

void Judge::publish(Cell cell) {
    words_[cell] = costs_[cell].words;
    timer_.publish(cell, costs_[cell], spares_[cell]);
}

Score Judge::recompile(const std::vector<Cell>& cells) {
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
        score.crowding += over * (1 + over / kDoublingOverflow) * (1 + grudges_[cell]);
    }
    return score;
}

void Judge::bear_grudges(float growth, float fading) {
    for (Cell cell = 0; cell < kCells; ++cell) {
        grudges_[cell] = grudges_[cell] * (1 - fading) + (words_[cell] > kRamWords ? growth : 0);
    }
}

void Judge::undo() {
    for (const Cell cell : changed_) {
        std::swap(costs_[cell], spares_[cell]);
        publish(cell);
    }
    changed_.clear();
}

// Spreads each run of atoms over the time in which the node works on it.
void Judge::rekey_atoms(Cell cell) {
    const std::vector<int>& agenda = plan_.agendas[cell];
    const auto is_hop = [&](int event) { return event >= std::ssize(problem_.atoms); };
    for (size_t first = 0; first < agenda.size();) {
        if (is_hop(agenda[first])) {
            ++first;
            continue;
        }
        const int block = plan_.events[agenda[first]].block;
        const auto in_block = [&](size_t i) {
            return i < agenda.size() && plan_.events[agenda[i]].block == block;
        };
        size_t end = first;
        double length = 0;
        for (; in_block(end) && !is_hop(agenda[end]); ++end) {
            const Atom& atom = problem_.atoms[agenda[end]];
            length += 1 + (atom.role == Role::Compute ? problem_.snippets[atom.subject].time : 0);
        }
        double start = base_key(block);
        if (in_block(first - 1)) {
            start = plan_.events[agenda[first - 1]].key;
            if (in_block(end)) length = std::min(length, plan_.events[agenda[end]].key - start);
        } else if (in_block(end)) {
            start = plan_.events[agenda[end]].key - length;
        }
        const double step = length / static_cast<double>(end - first + 1);
        for (; first < end; ++first) plan_.events[agenda[first]].key = start += step;
    }
}

// A hop of a loop is judged by its last turn but one, since the last leads out of the loop.
void Judge::note_leeway() {
    constexpr double kAmple = 255;
    std::vector<double> slacks(diary_.size(), problem_.goal == Goal::Latency ? kAmple : 0);
    std::vector<uint8_t> seen(plan_.events.size(), 0);
    for (int index = static_cast<int>(diary_.size()) - 1; index >= 0; --index) {
        const Meeting& meeting = diary_[index];
        Event& hop = plan_.events[meeting.hop];
        if (hop.to == plan_.placement.drain) slacks[index] = 0;
        const bool typical = seen[meeting.hop] < 2;
        seen[meeting.hop] += typical;
        if (typical) hop.slack = static_cast<uint8_t>(slacks[index]);
        for (const int side : {0, 1}) {
            const double wait = std::ranges::max(meeting.arrival) - meeting.arrival[side];
            if (typical) hop.waits[side] = static_cast<uint8_t>(std::min(wait, kAmple));
            if (meeting.previous[side] == kNone) continue;
            double& earlier = slacks[meeting.previous[side]];
            earlier = std::min(earlier, slacks[index] + wait);
        }
    }
}

void Judge::rekey() {
    std::vector<double> moments(plan_.events.size());
    diary_.clear();
    timer_.latency(0, &diary_);
    note_leeway();
    for (const Meeting& meeting : diary_) moments[meeting.hop] = meeting.end;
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

void Judge::trace_slow_nodes(Random& random, std::vector<int>& events) const {
    const PerCell<double>& spans = timer_.spans();
    const double least = std::ranges::max(spans) * (1 - kNearlySlowest * random.unit());
    for (Cell cell = 0; cell < kCells; ++cell) {
        if (spans[cell] < least) continue;
        events.insert(events.end(), plan_.agendas[cell].begin(), plan_.agendas[cell].end());
    }
}

void Judge::trace_critical_path(Random& random, std::vector<int>& events) const {
    if (problem_.goal == Goal::Period) return trace_slow_nodes(random, events);
    int index = static_cast<int>(diary_.size()) - 1;
    while (index > 0 && plan_.events[diary_[index].hop].to != plan_.placement.drain) --index;
    while (index != kNone) {
        const Meeting& meeting = diary_[index];
        const double doubt = kNearlyLate * (2 * random.unit() - 1);
        const bool receiver_late = meeting.arrival[1] + doubt > meeting.arrival[0];
        const Event& hop = plan_.events[meeting.hop];
        const std::vector<int>& agenda = plan_.agendas[receiver_late ? hop.to : hop.from];
        auto event = std::ranges::find(agenda, meeting.hop);
        events.push_back(*event);
        while (event != agenda.begin() && *--event < std::ssize(problem_.atoms)) {
            events.push_back(*event);
        }
        index = meeting.previous[receiver_late];
    }
}

NodeImage Judge::image(Cell cell) {
    compile(cell, spares_[cell]);
    return compiler_.image(job_);
}

}  // namespace search
