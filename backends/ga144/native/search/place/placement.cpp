#include "place/placement.hpp"

#include <limits>

namespace search {

namespace {

// Whether a route through the cells of `part` can end at `cell`.
bool adjoins(const Placement& placement, const CellSet& part, Cell cell) {
    if (part.has(cell)) return true;
    return (placement.is_host(cell) || placement.is_dedicated(cell)) &&
           std::ranges::any_of(kNeighbours[cell], [&](Cell next) {
               return next != kNone && part.has(next) && placement.near(cell, next);
           });
}

}  // namespace

void drop_idle_banks(const Problem& problem, Placement& placement) {
    for (Bank& bank : placement.banks) {
        const auto reads = [&](const Atom& atom) {
            return placement.cell_of_group[atom.group] == bank.server &&
                   problem.banked_table_of(atom) == bank.table;
        };
        if (bank.table != kNone && std::ranges::none_of(problem.atoms, reads)) bank = {};
    }
}

void choose_clients(const Problem& problem, Placement& placement) {
    const auto cell_of = [&](int atom) {
        return placement.cell_of_group[problem.atoms[atom].group];
    };
    for (Cell server = 0; server < kCells; ++server) {
        if (!placement.is_dedicated(server)) continue;
        std::vector<Cell> partners;
        for (const Atom& atom : problem.atoms) {
            if (placement.cell_of_group[atom.group] != server) continue;
            partners.push_back(cell_of(problem.producer[atom.inputs[0]]));
            for (const int user : problem.consumers[atom.outputs[0]])
                partners.push_back(cell_of(user));
        }
        const CellSet reached = reachable(placement);
        placement.clients[server] = std::ranges::min(kNeighbours[server], {}, [&](Cell client) {
            if (client == kNone || !reached.has(client) || !placement.near(client, server))
                return std::numeric_limits<int>::max();
            int total = 0;
            for (const Cell partner : partners) total += distance(client, partner);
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
        const auto is_reached = [&](Cell cell) { return adjoins(placement, part, cell); };
        if (std::ranges::all_of(placement.cell_of_group, is_reached)) return part;
    }
    return {};
}

void move_stranded_lookups(const Problem& problem, Placement& placement) {
    const auto table_of = [&](size_t group) {
        return problem.banked_table_of(problem.atoms[problem.groups[group][0]]);
    };
    Placement without_lookups = placement;
    for (size_t group = 0; group < problem.groups.size(); ++group) {
        if (table_of(group) != kNone) without_lookups.cell_of_group[group] = placement.host;
    }
    const CellSet reached = reachable(without_lookups);
    for (size_t group = 0; group < problem.groups.size(); ++group) {
        if (table_of(group) == kNone) continue;
        const Cell home = placement.cell_of_group[group];
        int least = kCells;
        for (const Bank& bank : placement.banks) {
            if (bank.table != table_of(group) || !adjoins(placement, reached, bank.server))
                continue;
            if (distance(home, bank.server) >= least) continue;
            least = distance(home, bank.server);
            placement.cell_of_group[group] = bank.server;
        }
    }
}

}  // namespace search
