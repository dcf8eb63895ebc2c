#include "problem.hpp"

#include <algorithm>
#include <limits>

#include "pack.hpp"

namespace search {

namespace {

// Where only blocks count, a session should still not dawdle.
constexpr float kSessionShare = 0.03f;

template <typename T>
void make_room(std::vector<T>& items, int index) {
    if (index >= std::ssize(items)) items.resize(index + 1);
}

}  // namespace

void Problem::prepare() {
    for (Snippet& snippet : snippets) {
        for (const auto [op, argument] : snippet.code) {
            snippet.clobbers_a |= op == Op::SetA;
            snippet.addresses |= op == Op::ReadTable || op == Op::WriteTable ||
                                 op == Op::ReadBank || op == Op::WriteBank;
        }
        const std::vector<Instruction>& code = snippet.code;
        snippet.leads_with_literal =
            code.size() > 1 && code[0].op == Op::Literal &&
            (code[1].op == Op::Xor || code[1].op == Op::And || code[1].op == Op::Add);
        measure(snippet);
    }
    runs.assign(1, 2);
    for (const auto* part : {&session, &block}) {
        for (const int index : *part) {
            make_room(runs, index);
            ++runs[index];
        }
    }
    in_session.assign(runs.size(), false);
    weights.assign(runs.begin(), runs.end());
    for (const int index : session) {
        in_session[index] = true;
        if (goal != Goal::Latency) weights[index] -= 1 - kSessionShare;
    }

    for (int index = 0; index < std::ssize(atoms); ++index) {
        const Atom& atom = atoms[index];
        for (const int value : atom.outputs) {
            make_room(producer, value);
            make_room(consumers, value);
            producer[value] = index;
        }
        for (const int value : atom.inputs) consumers[value].push_back(index);
        for (const int earlier : atom.after) atoms[earlier].before.push_back(index);
        make_room(groups, atom.group);
        groups[atom.group].push_back(index);
        if (atom.role == Role::Read || atom.role == Role::Write) {
            variables = std::max(variables, atom.subject + 1);
        }
    }
}

void drop_idle_banks(const Problem& problem, Placement& placement) {
    for (Bank& bank : placement.banks) {
        const auto reads = [&](const Atom& atom) {
            return placement.cell_of_group[atom.group] == bank.server &&
                   problem.banked_table_of(atom) == bank.table;
        };
        if (bank.table != kNone && std::ranges::none_of(problem.atoms, reads)) bank = {};
    }
}

void choose_doors(const Problem& problem, Placement& placement) {
    const auto cell_of = [&](int atom) {
        return placement.cell_of_group[problem.atoms[atom].group];
    };
    for (Cell server = 0; server < kCells; ++server) {
        if (!placement.is_aloof(server)) continue;
        std::vector<Cell> partners;
        for (const Atom& atom : problem.atoms) {
            if (placement.cell_of_group[atom.group] != server) continue;
            partners.push_back(cell_of(problem.producer[atom.inputs[0]]));
            for (const int user : problem.consumers[atom.outputs[0]])
                partners.push_back(cell_of(user));
        }
        const CellSet reached = reachable(placement);
        placement.doors[server] = std::ranges::min(kNeighbours[server], {}, [&](Cell door) {
            if (door == kNone || !reached.has(door) || !placement.near(door, server))
                return std::numeric_limits<int>::max();
            int total = 0;
            for (const Cell partner : partners) total += distance(door, partner);
            return total;
        });
    }
}

CellSet reachable(const Placement& placement) {
    std::vector<Cell> queue;
    for (const Cell gate : kNeighbours[placement.host]) {
        if (!placement.passable(gate) || !placement.near(gate, placement.host)) continue;
        CellSet part;
        part.add(gate);
        queue.assign(1, gate);
        for (size_t i = 0; i < queue.size(); ++i) {
            for (const Cell next : kNeighbours[queue[i]]) {
                if (!placement.passable(next) || part.has(next)) continue;
                if (!placement.near(queue[i], next)) continue;
                part.add(next);
                queue.push_back(next);
            }
        }
        const auto is_reached = [&](Cell cell) {
            if (part.has(cell)) return true;
            return (placement.is_host(cell) || placement.is_aloof(cell)) &&
                   std::ranges::any_of(kNeighbours[cell], [&](Cell next) {
                       return next != kNone && part.has(next) && placement.near(cell, next);
                   });
        };
        if (std::ranges::all_of(placement.cell_of_group, is_reached)) return part;
    }
    return {};
}

}  // namespace search
