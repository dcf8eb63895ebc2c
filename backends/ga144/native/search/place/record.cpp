#include "place/record.hpp"

#include <algorithm>
#include <stdexcept>

#include "place/route.hpp"

namespace search {

namespace {

constexpr double kKeyStep = 2;

void require(bool holds, const char* otherwise) {
    if (!holds) throw std::invalid_argument(otherwise);
}

bool within(int number, size_t count) { return number >= 0 && static_cast<size_t>(number) < count; }

void check_atom(const Editor& editor, const std::vector<bool>& settled, int index, Cell cell) {
    const Problem& problem = editor.problem();
    const ChipPlan& plan = editor.plan();
    const Placement& placement = plan.placement;
    const Atom& atom = problem.atoms[index];
    const auto placed = [&](int other) { return plan.events[other].to != kNone; };
    require(!placed(index) && std::ranges::all_of(atom.after, placed), "an atom is out of order");
    require(!settled[atom.group] || placement.cell_of_group[atom.group] == cell,
            "a variable has two homes");
    require(problem.at_host(atom)
                ? cell == (atom.role == Role::Input ? placement.host : placement.drain)
                : placement.open(cell),
            "an atom is on a node that cannot run it");
    for (const int value : atom.inputs) {
        require(editor.arrival(value, cell) != kNone, "an atom lacks an input");
    }
    const int table = problem.banked_table_of(atom);
    for (int part = 0; table != kNone && part < problem.tables[table].banks; ++part) {
        require(placement.bank_of(cell, table, part) != kNone, "an atom lacks its table");
    }
}

void check_hop(const Editor& editor, int value, Cell from, Cell to) {
    const Placement& placement = editor.plan().placement;
    const auto holds = [&](Cell cell) {
        return cell == editor.source(value) || editor.arrival(value, cell) != kNone;
    };
    require(distance(from, to) == 1 && holds(from) && !holds(to), "a route is broken");
    require(placement.open(from) || (from == editor.source(value) && placement.open(to)),
            "a route leaves a node that cannot relay");
    const auto is_result = [&](int atom) {
        return editor.problem().at_host(editor.problem().atoms[atom]);
    };
    require(
        placement.open(to) || (to == placement.drain && value != editor.flag() &&
                               std::ranges::any_of(editor.problem().consumers[value], is_result)),
        "a route enters a node that cannot relay");
}

}  // namespace

PlanRecord record_of(const Problem& problem, const ChipPlan& plan) {
    PlanRecord record{{}, {}, {plan.node_hints.begin(), plan.node_hints.end()}};
    for (int variable = 0; variable < problem.variables; ++variable) {
        if (plan.prefers_stack[variable]) record.stacked.push_back(variable);
    }
    PerCell<size_t> done{};
    const auto catch_up = [&](Cell cell, int block) {
        for (; done[cell] < plan.schedules[cell].size(); ++done[cell]) {
            const int index = plan.schedules[cell][done[cell]];
            const Event& event = plan.events[index];
            if (event.value != kNone || event.block != block) return;
            record.events.push_back({index, kNone, cell, cell, event.hints});
        }
    };
    for (int block = 0; block < problem.blocks(); ++block) {
        for (const int index : plan.hops[block]) {
            const Event& hop = plan.events[index];
            for (const Cell cell : {hop.from, hop.to}) {
                catch_up(cell, block);
                ++done[cell];
            }
            record.events.push_back({kNone, hop.value, hop.from, hop.to, hop.hints});
        }
        for (Cell cell = 0; cell < kCells; ++cell) catch_up(cell, block);
    }
    return record;
}

ChipPlan plan_of(const Problem& problem, const Tuning& tuning, Placement placement,
                 const PlanRecord& record) {
    const size_t atoms = problem.atoms.size();
    placement.cell_of_group.assign(problem.groups.size(), kNone);
    ChipPlan plan = unplaced_plan(problem, placement, std::vector<double>(atoms, 0));
    Editor editor(problem, plan);
    std::vector<bool> settled(problem.groups.size(), false);
    size_t placed = 0;
    double key = 0;
    for (const auto& [atom, value, from, to, hints] : record.events) {
        require(within(from, kCells) && within(to, kCells), "a node is off the chip");
        require(atom == kNone ? within(value, problem.values() + 1) : within(atom, atoms),
                "it is of another program");
        const int block = atom != kNone            ? problem.atoms[atom].block
                          : value == editor.flag() ? kFlagBlock
                                                   : problem.block_of_value(value);
        key = std::max(key + kKeyStep, base_key(block));
        int event = atom;
        if (atom == kNone) {
            check_hop(editor, value, from, to);
            event = editor.add_hop(value, from, to, key);
        } else {
            check_atom(editor, settled, atom, to);
            plan.events[atom].key = key;
            editor.place_atom(atom, to);
            settled[problem.atoms[atom].group] = true;
            ++placed;
        }
        require(key < base_key(block + 1), "its blocks are out of order");
        plan.events[event].hints = static_cast<uint8_t>(hints);
    }
    require(placed == atoms, "it is of another program");

    plan.prefers_stack.assign(problem.variables, false);
    for (const int variable : record.stacked) {
        require(within(variable, problem.variables), "it is of another program");
        plan.prefers_stack[variable] = true;
    }
    require(record.node_hints.size() == kCells, "it is of another chip");
    std::ranges::copy(record.node_hints, plan.node_hints.begin());
    Random random(0);
    const PerCell<int> words{};
    require(Router(tuning, editor, random, words).finish(), "a node is walled in");
    return plan;
}

}  // namespace search
