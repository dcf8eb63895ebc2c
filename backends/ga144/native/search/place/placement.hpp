// Which node has each group of atoms and each bank, and which links routes may use.
#pragma once

#include <algorithm>
#include <vector>

#include "problem.hpp"

namespace search {

// A node that holds part of a table and runs whatever its server sends it.
//
// A *dedicated* server does nothing but look up, one index at a time, for the one neighbour that is
// its *client*. Its code is then a single short loop, however many lookups there are.
struct Bank {
    int table = kNone;
    int part = 0;
    Cell server = kNone;
    bool dedicated = false;
};

// The columns of a pipeline's track that a link may skip.
constexpr int kWidestBend = 5;

// Where everything is, before there are routes or an order.
struct Placement {
    Cell host;
    Cell drain;      // where results leave: the host again, unless this is a pipeline
    CellSet usable;  // every cell that may hold code or a bank
    int max_nodes;
    std::vector<Cell> cell_of_group;
    PerCell<Bank> banks;
    bool any_dedicated = false;
    PerCell<Cell> clients{};
    PerCell<int> places{};  // how far along a pipeline each cell lies, in columns

    Cell bank_of(Cell server, int table, int part) const {
        for (const Cell cell : kNeighbours[server]) {
            if (cell == kNone) continue;
            const Bank& bank = banks[cell];
            if (bank.server == server && bank.table == table && bank.part == part) return cell;
        }
        return kNone;
    }
    bool is_host(Cell cell) const { return cell == host || cell == drain; }
    int hosts() const { return 1 + (host != drain); }
    bool open(Cell cell) const {
        return cell != kNone && usable.has(cell) && banks[cell].table == kNone;
    }
    bool is_dedicated(Cell server) const {
        return any_dedicated && std::ranges::any_of(kNeighbours[server], [&](Cell cell) {
                   return cell != kNone && banks[cell].server == server && banks[cell].dedicated;
               });
    }
    // Whether routes may pass through the cell.
    bool passable(Cell cell) const { return open(cell) && !is_dedicated(cell); }
    // A route that left a pipeline's track would tie distant stages together.
    bool near(Cell a, Cell b) const { return std::abs(places[a] - places[b]) <= kWidestBend; }
    bool linked(Cell a, Cell b) const {
        return near(a, b) && (!is_dedicated(a) || clients[a] == b) &&
               (!is_dedicated(b) || clients[b] == a);
    }
};

// Frees the banks that no atom of their server reads.
void drop_idle_banks(const Problem& problem, Placement& placement);

// The cells that routes can reach from the host. None, if that would leave out one with atoms.
CellSet reachable(const Placement& placement);

// Global placement may wall in a server while it is idle, and then give it work. This hands such
// work to the nearest server of the same table that routes can reach.
void move_stranded_lookups(const Problem& problem, Placement& placement);

// Gives each dedicated server the neighbour that is nearest to its traffic.
void choose_clients(const Problem& problem, Placement& placement);

}  // namespace search
