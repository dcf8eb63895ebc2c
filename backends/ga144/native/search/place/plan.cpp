#include "place/plan.hpp"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

namespace search {

namespace {

bool add_once(std::vector<int>& items, int item) {
    if (std::ranges::find(items, item) != items.end()) return false;
    items.push_back(item);
    return true;
}

}  // namespace

void Editor::Backups::save(std::vector<int>& list) {
    if (count_ == saved_.size()) saved_.emplace_back();
    saved_[count_].first = &list;
    saved_[count_++].second = list;
}

void Editor::Backups::restore() {
    for (size_t i = 0; i < count_; ++i) saved_[i].first->swap(saved_[i].second);
}

Editor::Editor(const Problem& problem, ChipPlan& plan)
    : problem_(problem), plan_(plan), old_needs_flag_(plan.needs_flag) {}

Cell Editor::source(int value) const {
    return value == flag() ? plan_.placement.host : plan_.events[problem_.producer[value]].to;
}

int Editor::arrival(int value, Cell cell) const {
    if (cell == source(value)) return value == flag() ? kNone : problem_.producer[value];
    for (const int hop : plan_.routes[value]) {
        if (plan_.events[hop].to == cell) return hop;
    }
    return kNone;
}

void Editor::touch(Cell cell) {
    if (touched_set_.has(cell)) return;
    touched_set_.add(cell);
    touched_cells_.push_back(cell);
    backups_.save(plan_.schedules[cell]);
}

void Editor::touch_block(int block) {
    if (add_once(touched_blocks_, block)) backups_.save(plan_.hops[block]);
}

void Editor::displace(int hop) {
    is_displaced_.resize(plan_.events.size());
    if (!std::exchange(is_displaced_[hop], true)) displaced_.push_back(hop);
    touch_block(plan_.events[hop].block);
}

Event& Editor::change(int index) {
    Event& event = plan_.events[index];
    old_events_.emplace_back(index, event);
    if (event.from != kNone) {
        touch(event.from);
        touch(event.to);
    }
    return event;
}

void Editor::place_atom(int atom, Cell cell) {
    int& home = plan_.placement.cell_of_group[problem_.atoms[atom].group];
    old_numbers_.emplace_back(&home, home);
    home = cell;
    touch(cell);
    Event& event = change(atom);
    if (event.to != kNone) std::erase(plan_.schedules[event.to], atom);
    plan_.schedules[cell].push_back(atom);
    event.from = event.to = cell;
}

void Editor::move_group(int group, Cell cell) {
    for (const int atom : problem_.groups[group]) place_atom(atom, cell);
}

int Editor::add_hop(int value, Cell from, Cell to, double key) {
    if (plan_.free_events.empty()) {
        plan_.free_events.push_back(static_cast<int>(plan_.events.size()));
        plan_.events.emplace_back();
    }
    const int hop = plan_.free_events.back();
    plan_.free_events.pop_back();
    added_.push_back(hop);
    const int block = value == flag() ? kFlagBlock : problem_.block_of_value(value);
    plan_.events[hop] = {key, block, value, from, to, 0};
    if (add_once(touched_routes_, value)) backups_.save(plan_.routes[value]);
    plan_.routes[value].push_back(hop);
    displace(hop);
    for (const Cell cell : {from, to}) {
        touch(cell);
        plan_.schedules[cell].push_back(hop);
    }
    return hop;
}

void Editor::remove_hop(int hop) {
    const Event& event = plan_.events[hop];
    removed_.push_back(hop);
    if (add_once(touched_routes_, event.value)) backups_.save(plan_.routes[event.value]);
    std::erase(plan_.routes[event.value], hop);
    displace(hop);
    for (const Cell cell : {event.from, event.to}) {
        touch(cell);
        std::erase(plan_.schedules[cell], hop);
    }
}

void Editor::set_key(int event, double key) {
    change(event).key = key;
    if (!is_atom(event)) displace(event);
}

// First come, first served is cheapest for a short ripple. In a long chain of work it would shift
// each event again for every path to it, so a long ripple goes on in the order of the atoms.
int Editor::take_pending(size_t next, int direction) {
    if (next > problem_.atoms.size()) {
        const auto rank = [&](int event) {
            if (is_atom(event)) return direction * 2 * event;
            const int value = plan_.events[event].value;
            return direction * (value == flag() ? -1 : 2 * problem_.producer[value] + 1);
        };
        const auto rest = pending_ | std::views::drop(next);
        std::iter_swap(rest.begin(), std::ranges::min_element(rest, {}, rank));
    }
    return pending_[next];
}

void Editor::push_later(int first) {
    pending_.assign(1, first);
    for (size_t next = 0; next < pending_.size(); ++next) {
        const int index = take_pending(next, 1);
        const Event event = plan_.events[index];
        const auto follow = [&](int later) {
            if (plan_.events[later].from != event.to || plan_.events[later].key > event.key) return;
            set_key(later, event.key + kTick);
            pending_.push_back(later);
        };
        const auto follow_value = [&](int value) {
            std::ranges::for_each(plan_.routes[value], follow);
            if (value != flag()) std::ranges::for_each(problem_.consumers[value], follow);
        };
        if (!is_atom(index)) {
            follow_value(event.value);
            continue;
        }
        std::ranges::for_each(problem_.atoms[index].outputs, follow_value);
        std::ranges::for_each(problem_.atoms[index].before, follow);
    }
}

void Editor::pull_earlier(int first) {
    pending_.assign(1, first);
    for (size_t next = 0; next < pending_.size(); ++next) {
        const int index = take_pending(next, -1);
        const Event event = plan_.events[index];
        const auto lead = [&](int earlier) {
            if (earlier == kNone || plan_.events[earlier].key < event.key) return;
            set_key(earlier, event.key - kTick);
            pending_.push_back(earlier);
        };
        if (!is_atom(index)) {
            lead(arrival(event.value, event.from));
            continue;
        }
        for (const int value : problem_.atoms[index].inputs) lead(arrival(value, event.from));
        std::ranges::for_each(problem_.atoms[index].after, lead);
    }
}

void Editor::reschedule(int event, double key) {
    const bool earlier = key < plan_.events[event].key;
    set_key(event, key);
    earlier ? pull_earlier(event) : push_later(event);
}

void Editor::flip_hint(int event, int hint) { change(event).hints ^= 1 << hint; }

void Editor::flip_node_hint(Cell cell, int hint) {
    touch(cell);
    old_bytes_.emplace_back(&plan_.node_hints[cell], plan_.node_hints[cell]);
    plan_.node_hints[cell] ^= 1 << hint;
}

void Editor::flip_variable(int variable, Cell home) {
    touch(home);
    old_bytes_.emplace_back(&plan_.prefers_stack[variable], plan_.prefers_stack[variable]);
    plan_.prefers_stack[variable] ^= 1;
}

void Editor::set_bank(Cell cell, Bank bank) {
    Bank& slot = plan_.placement.banks[cell];
    old_banks_.emplace_back(cell, slot);
    for (const Cell server : {slot.server, bank.server}) {
        if (server != kNone) touch(server);
    }
    slot = bank;
}

void Editor::set_needs_flag(Cell cell, bool needed) { plan_.needs_flag.set(cell, needed); }

// An insertion sort, since all but a few events are in place.
void Editor::sort(std::vector<int>& events) const {
    const auto rank = [&](int event) { return std::pair(plan_.events[event].key, event); };
    for (size_t i = 1; i < events.size(); ++i) {
        const int event = events[i];
        size_t place = i;
        for (; place > 0 && rank(event) < rank(events[place - 1]); --place) {
            events[place] = events[place - 1];
        }
        events[place] = event;
    }
}

void Editor::sort() {
    for (const Cell cell : touched_cells_) sort(plan_.schedules[cell]);
    for (const int block : touched_blocks_) {
        std::erase_if(plan_.hops[block], [&](int hop) { return is_displaced_[hop]; });
    }
    const auto rank = [&](int event) { return std::pair(plan_.events[event].key, event); };
    for (const int hop : displaced_) {
        if (std::ranges::find(removed_, hop) != removed_.end()) continue;
        std::vector<int>& hops = plan_.hops[plan_.events[hop].block];
        hops.insert(std::ranges::lower_bound(hops, rank(hop), {}, rank), hop);
    }
}

void Editor::keep() {
    plan_.free_events.insert(plan_.free_events.end(), removed_.begin(), removed_.end());
    old_needs_flag_ = plan_.needs_flag;
    backups_.clear();
    old_events_.clear();
    old_numbers_.clear();
    old_bytes_.clear();
    old_banks_.clear();
    for (const int hop : displaced_) is_displaced_[hop] = false;
    for (auto* list :
         {&added_, &removed_, &displaced_, &touched_cells_, &touched_blocks_, &touched_routes_}) {
        list->clear();
    }
    touched_set_ = {};
}

void Editor::undo() {
    using std::views::reverse;
    backups_.restore();
    for (const auto& [index, event] : old_events_ | reverse) plan_.events[index] = event;
    for (const auto& [place, number] : old_numbers_ | reverse) *place = number;
    for (const auto& [place, byte] : old_bytes_ | reverse) *place = byte;
    for (const auto& [cell, bank] : old_banks_ | reverse) plan_.placement.banks[cell] = bank;
    plan_.needs_flag = old_needs_flag_;
    removed_ = added_;
    keep();
}

bool streams(const Problem& problem, const ChipPlan& plan, Cell cell) {
    const std::vector<int>& schedule = plan.schedules[cell];
    auto next =
        std::ranges::find_if(schedule, [&](int e) { return plan.events[e].block != kFlagBlock; });
    std::optional<std::tuple<Cell, int, Cell>> pattern;
    while (next != schedule.end()) {
        const Event& in = plan.events[*next++];
        if (in.value == kNone || in.to != cell || next == schedule.end()) return false;
        int value = in.value;
        int snippet = kNone;
        if (plan.events[*next].value == kNone) {
            const Atom& atom = problem.atoms[*next++];
            if (atom.role != Role::Compute || atom.inputs.size() != 1 || atom.inputs[0] != value ||
                atom.outputs.size() != 1 || next == schedule.end()) {
                return false;
            }
            value = atom.outputs[0];
            snippet = atom.subject;
        }
        const Event& out = plan.events[*next++];
        const std::tuple turn(in.from, snippet, out.to);
        if (out.value != value || out.from != cell || pattern.value_or(turn) != turn) return false;
        pattern = turn;
    }
    return pattern.has_value();
}

ChipPlan unplaced_plan(const Problem& problem, const Placement& placement,
                       const std::vector<double>& times) {
    ChipPlan plan;
    plan.placement = placement;
    plan.routes.resize(problem.values() + 1);
    plan.hops.resize(problem.blocks());
    plan.prefers_stack.assign(problem.variables, false);
    for (int index = 0; index < std::ssize(problem.atoms); ++index) {
        const Atom& atom = problem.atoms[index];
        plan.events.push_back({base_key(atom.block) + times[index], atom.block});
        // What a loop rewrites on every turn is worth a place on the stack.
        if (atom.role == Role::Write && problem.runs[atom.block] > 1) {
            plan.prefers_stack[atom.subject] = true;
        }
    }
    return plan;
}

ChipPlan unrouted_plan(const Problem& problem, const Placement& placement,
                       const std::vector<double>& times) {
    ChipPlan plan = unplaced_plan(problem, placement, times);
    for (int index = 0; index < std::ssize(problem.atoms); ++index) {
        const Cell cell = placement.cell_of_group[problem.atoms[index].group];
        plan.events[index].from = plan.events[index].to = cell;
        plan.schedules[cell].push_back(index);
    }
    return plan;
}

}  // namespace search
