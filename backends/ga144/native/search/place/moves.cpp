#include "place/moves.hpp"

#include <algorithm>

#include "codegen/token.hpp"

namespace search {

namespace {

template <typename Items, typename Item>
bool contains(const Items& items, const Item& item) {
    return std::ranges::find(items, item) != items.end();
}

}  // namespace

Mover::Mover(const Tuning& tuning, Editor& editor, Random& random, const PerCell<int>& words)
    : tuning_(tuning),
      editor_(editor),
      problem_(editor.problem()),
      plan_(editor.plan()),
      random_(random),
      words_(words),
      router_(tuning, editor, random, words) {
    for (int atom = 0; atom < std::ssize(problem_.atoms); ++atom) {
        const int runs = problem_.runs[problem_.atoms[atom].block];
        weighted_atoms_.insert(weighted_atoms_.end(),
                               std::min(tuning_.most_atom_weight, (runs + 2) / 3), atom);
    }
}

// Much of the attention goes to nodes that overflow, for as long as there are any.
int Mover::pick_event() {
    if (!crowded.empty() && random_.chance(tuning_.crowded_share)) {
        const Cell cell = random_.pick(crowded);
        if (words_[cell] > kRamWords) return random_.pick(plan_.schedules[cell]);
    }
    if (!critical.empty() && random_.chance(tuning_.critical_share)) {
        const int event = random_.pick(critical);
        if (contains(plan_.schedules[plan_.events[event].to], event)) return event;
    }
    const std::vector<int>& flag = plan_.routes[editor_.flag()];
    if (!flag.empty() && random_.chance(0.02)) return random_.pick(flag);
    const int atom = random_.pick(weighted_atoms_);
    const std::vector<int>& outputs = problem_.atoms[atom].outputs;
    if (outputs.empty() || random_.chance(0.4)) return atom;
    const std::vector<int>& route = plan_.routes[random_.pick(outputs)];
    return route.empty() ? atom : random_.pick(route);
}

int Mover::pick_atom_near(int event) {
    if (editor_.is_atom(event)) return event;
    const int value = plan_.events[event].value;
    if (value == editor_.flag()) return random_.pick(weighted_atoms_);
    return random_.chance(0.5) ? problem_.producer[value] : random_.pick(problem_.consumers[value]);
}

Cell Mover::pick_destination(int index) {
    const Atom& atom = problem_.atoms[index];
    const Cell here = plan_.events[index].to;
    const int table = problem_.banked_table_of(atom);
    if (table != kNone && random_.chance(0.8)) {
        const int start = random_.below(kCells);
        for (int i = 0; i < kCells; ++i) {
            const Bank& bank = plan_.placement.banks[(start + i * 37) % kCells];
            if (bank.table == table && bank.server != here) return bank.server;
        }
    }
    const size_t count = atom.inputs.size() + atom.outputs.size();
    if (count > 0 && random_.chance(0.65)) {
        const size_t choice = random_.below(count);
        const int value = choice < atom.inputs.size() ? atom.inputs[choice]
                                                      : atom.outputs[choice - atom.inputs.size()];
        if (!plan_.routes[value].empty()) {
            const Event& hop = plan_.events[random_.pick(plan_.routes[value])];
            const Cell end = random_.chance(0.5) ? hop.from : hop.to;
            return end != here ? end : hop.from + hop.to - here;
        }
    }
    const Cell next = random_.pick(kNeighbours[here]);
    return next != kNone && random_.chance(0.3) ? random_.pick(kNeighbours[next]) : next;
}

// Collects the atom's group, and by chance the groups on its node that it exchanges values with.
void Mover::gather(int first, double cohesion) {
    const Cell cell = plan_.events[first].to;
    groups_.assign(1, problem_.atoms[first].group);
    const auto offer = [&](int atom) {
        const int group = problem_.atoms[atom].group;
        if (plan_.events[atom].to == cell && groups_.size() < tuning_.largest_cluster &&
            !contains(groups_, group) && random_.chance(cohesion)) {
            groups_.push_back(group);
        }
    };
    for (size_t next = 0; next < groups_.size() && cohesion > 0; ++next) {
        for (const int index : problem_.groups[groups_[next]]) {
            for (const int value : problem_.atoms[index].inputs) offer(problem_.producer[value]);
            for (const int value : problem_.atoms[index].outputs) {
                std::ranges::for_each(problem_.consumers[value], offer);
            }
        }
    }
}

void Mover::relocate(int group, Cell cell) {
    moved_.emplace_back(group, plan_.placement.cell_of_group[group]);
    editor_.move_group(group, cell);
}

bool Mover::place_bank(const Bank& bank) {
    const int start = random_.below(4);
    for (int i = 0; i < 4; ++i) {
        const Cell cell = kNeighbours[bank.server][(start + i) % 4];
        if (!plan_.placement.open(cell) || !plan_.schedules[cell].empty()) continue;
        editor_.set_bank(cell, bank);
        return true;
    }
    return false;
}

// Gives a node the banks that its atoms need, and frees the others.
bool Mover::settle_banks(Cell server) {
    const auto table_of = [&](int event) {
        return editor_.is_atom(event) ? problem_.banked_table_of(problem_.atoms[event]) : kNone;
    };
    const std::vector<int>& schedule = plan_.schedules[server];
    for (const Cell cell : kNeighbours[server]) {
        if (cell == kNone || plan_.placement.banks[cell].server != server) continue;
        if (std::ranges::count(schedule, plan_.placement.banks[cell].table, table_of) == 0) {
            editor_.set_bank(cell, {});
        }
    }
    for (const int event : schedule) {
        const int table = table_of(event);
        for (int part = 0; table != kNone && part < problem_.tables[table].banks; ++part) {
            if (plan_.placement.bank_of(server, table, part) != kNone) continue;
            if (!place_bank({table, part, server})) return false;
        }
    }
    return true;
}

// Mends banks and routes after groups have moved.
bool Mover::settle() {
    // Dedicated servers neither take other work nor give theirs to a node without its banks.
    for (const auto& [group, old_cell] : moved_) {
        const Placement& placement = plan_.placement;
        const Cell cell = placement.cell_of_group[group];
        if (!placement.is_dedicated(cell) && !placement.is_dedicated(old_cell)) continue;
        const int table = problem_.banked_table_of(problem_.atoms[problem_.groups[group][0]]);
        if (table == kNone || placement.bank_of(cell, table, 0) == kNone) return false;
    }
    values_.clear();
    for (const auto& [group, old_cell] : moved_) {
        for (const int index : problem_.groups[group]) {
            const Atom& atom = problem_.atoms[index];
            for (const int value : atom.outputs) router_.follow_producer(value, old_cell);
            for (const auto* values : {&atom.inputs, &atom.outputs}) {
                for (const int value : *values) {
                    if (!contains(values_, value)) values_.push_back(value);
                }
            }
        }
    }
    for (const auto& [group, old_cell] : moved_) {
        if (problem_.banked_table_of(problem_.atoms[problem_.groups[group][0]]) == kNone) continue;
        if (!settle_banks(old_cell) || !settle_banks(plan_.placement.cell_of_group[group])) {
            return false;
        }
    }
    return std::ranges::all_of(values_,
                               [&](int value) { return router_.mend(value, pick_timing()); });
}

bool Mover::move_atoms(int atom) {
    if (problem_.at_host(problem_.atoms[atom])) return false;
    gather(atom, random_.chance(0.5) ? 0 : random_.unit());
    const Cell cell = pick_destination(random_.pick(problem_.groups[random_.pick(groups_)]));
    if (!plan_.placement.open(cell) || cell == plan_.events[atom].to) return false;
    for (const int group : groups_) relocate(group, cell);
    return settle();
}

bool Mover::swap_atoms(int atom) {
    const Cell here = plan_.events[atom].to;
    const Cell there = pick_destination(atom);
    if (!plan_.placement.open(here) || !plan_.placement.open(there) || here == there) return false;
    if (plan_.schedules[there].empty()) return false;
    // A partner of the same kind leaves both nodes as full as they were.
    int partner = kNone;
    for (int attempt = 0; attempt < 12; ++attempt) {
        const int event = random_.pick(plan_.schedules[there]);
        if (!editor_.is_atom(event)) continue;
        partner = event;
        if (problem_.atoms[event].subject == problem_.atoms[atom].subject) break;
    }
    if (partner == kNone) return false;
    relocate(problem_.atoms[atom].group, there);
    relocate(problem_.atoms[partner].group, here);
    return settle();
}

// Hands all of a node's work to a neighbour, and sends what passed through it another way.
bool Mover::move_node(Cell from) {
    const Cell to = random_.pick(kNeighbours[from]);
    if (!plan_.placement.open(from) || !plan_.placement.open(to)) return false;
    if (words_[from] + words_[to] > kRamWords + 20) return false;
    groups_.clear();
    for (const int event : plan_.schedules[from]) {
        if (!editor_.is_atom(event) || contains(groups_, problem_.atoms[event].group)) continue;
        groups_.push_back(problem_.atoms[event].group);
    }
    for (const int group : groups_) relocate(group, to);
    if (!settle()) return false;
    values_.clear();
    while (!plan_.schedules[from].empty()) {
        const int value = plan_.events[plan_.schedules[from].back()].value;
        values_.push_back(value);
        router_.cut(editor_.arrival(value, from));
    }
    editor_.set_needs_flag(from, false);
    router_.shun(from);
    const bool mended =
        std::ranges::all_of(values_, [&](int value) { return router_.mend(value, pick_timing()); });
    router_.shun(kNone);
    return mended;
}

// Moves an event past a few of its neighbours in one of its nodes.
bool Mover::reorder(int index) {
    const Event event = plan_.events[index];
    const std::vector<int>& schedule = plan_.schedules[random_.chance(0.5) ? event.from : event.to];
    int steps = 1;
    while (random_.chance(0.6)) ++steps;
    const int direction = random_.chance(0.5) ? 1 : -1;
    const auto in_block = [&](ptrdiff_t place) {
        return place >= 0 && place < std::ssize(schedule) &&
               plan_.events[schedule[place]].block == event.block;
    };
    auto place = std::ranges::find(schedule, index) - schedule.begin();
    if (!in_block(place + direction)) return false;
    for (; steps > 0 && in_block(place + direction); --steps) place += direction;
    const double passed = plan_.events[schedule[place]].key;
    const double gap = in_block(place + direction)
                           ? std::abs(plan_.events[schedule[place + direction]].key - passed)
                           : 20.0;
    editor_.reschedule(index, passed + direction * std::max(kTick, gap * random_.unit()));
    return true;
}

bool Mover::reroute(int event) {
    if (editor_.is_atom(event)) return false;
    const int value = plan_.events[event].value;
    router_.shun(random_.chance(0.3) ? plan_.events[event].to : kNone);
    while (random_.chance(0.5)) {
        const int earlier = editor_.arrival(value, plan_.events[event].from);
        if (earlier != kNone && !editor_.is_atom(earlier)) event = earlier;
    }
    router_.cut(event);
    const bool mended = router_.mend(value, pick_timing());
    router_.shun(kNone);
    return mended;
}

bool Mover::move_bank(Cell server) {
    const Cell cell = random_.pick(kNeighbours[server]);
    if (cell == kNone || plan_.placement.banks[cell].server != server) return false;
    const Bank bank = plan_.placement.banks[cell];
    if (!place_bank(bank)) return false;
    editor_.set_bank(cell, {});
    return true;
}

bool Mover::flip(int event) {
    const Cell cell = plan_.events[event].to;
    if (plan_.placement.is_host(cell)) return false;
    const Atom* atom = editor_.is_atom(event) ? &problem_.atoms[event] : nullptr;
    if (atom != nullptr && atom->role != Role::Compute && random_.chance(0.6)) {
        editor_.flip_variable(atom->subject, cell);
    } else if (random_.chance(0.25)) {
        editor_.flip_node_hint(cell, random_.below(8));
    } else {
        // Most hints do a little harm, too little to stop them piling up while the plan is warm.
        const unsigned hints = plan_.events[event].hints;
        const int hint = random_.below(atom != nullptr ? kAtomHints : kHopHints);
        const bool clears = hints != 0 && random_.chance(0.7);
        editor_.flip_hint(event, clears && !(hints >> hint & 1) ? std::countr_zero(hints) : hint);
    }
    return true;
}

bool Mover::move(bool with_hints) {
    moved_.clear();
    const int event = pick_event();
    const Tuning& t = tuning_;
    int dice = random_.below(t.atom_moves + t.atom_swaps + t.node_moves + t.bank_moves +
                             t.reorderings + t.reroutings + (with_hints ? t.hint_flips : 0));
    const auto draws = [&](int weight) { return (dice -= weight) < 0; };
    const bool done = draws(t.atom_moves)    ? move_atoms(pick_atom_near(event))
                      : draws(t.atom_swaps)  ? swap_atoms(pick_atom_near(event))
                      : draws(t.node_moves)  ? move_node(plan_.events[event].to)
                      : draws(t.bank_moves)  ? move_bank(plan_.events[event].to)
                      : draws(t.reorderings) ? reorder(event)
                      : draws(t.reroutings)  ? reroute(event)
                                             : flip(event);
    return done && router_.finish();
}

}  // namespace search
