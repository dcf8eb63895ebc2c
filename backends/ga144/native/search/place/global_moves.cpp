// The changes that global placement tries. Each keeps every table's users beside its banks.
#include <algorithm>
#include <utility>

#include "place/global.hpp"

namespace search {

namespace {

bool is_server(const Placement& placement, Cell cell) {
    return std::ranges::any_of(kNeighbours[cell], [&](Cell next) {
        return next != kNone && placement.banks[next].server == cell;
    });
}

}  // namespace

bool GlobalPlacer::serves(Cell cell, int group) const {
    const int table = problem_.banked_table_of(problem_.atoms[problem_.groups[group][0]]);
    return table == kNone ? reached_.has(cell) : placement_.bank_of(cell, table, 0) != kNone;
}

// Somewhere on or near a node that the group exchanges values with.
Cell GlobalPlacer::pick_destination(int group) {
    const int table = problem_.banked_table_of(problem_.atoms[problem_.groups[group][0]]);
    const int start = random_.below(kCells);
    for (int i = 0; table != kNone && i < kCells; ++i) {
        const Bank& bank = placement_.banks[(start + i * 37) % kCells];
        if (bank.table == table) return bank.server;
    }
    const Cell home = placement_.cell_of_group[group];
    Cell cell = home;
    if (!values_of_group_[group].empty() && random_.chance(0.7)) {
        const int value = random_.pick(values_of_group_[group]);
        int atom = problem_.producer[value];
        if (problem_.atoms[atom].group == group && !problem_.consumers[value].empty()) {
            atom = random_.pick(problem_.consumers[value]);
        }
        cell = placement_.cell_of_group[problem_.atoms[atom].group];
    }
    while (cell != kNone && (cell == home || random_.chance(0.35))) {
        cell = random_.pick(kNeighbours[cell]);
    }
    return cell;
}

bool GlobalPlacer::propose_groups(int first) {
    const Cell home = placement_.cell_of_group[first];
    const Cell cell = pick_destination(first);
    if (cell == kNone || cell == home || !serves(cell, first)) return false;
    moves_.emplace_back(first, cell);
    const double cohesion = random_.chance(0.6) ? 0 : random_.unit();
    const auto offer = [&](int atom) {
        const std::pair move(problem_.atoms[atom].group, cell);
        if (placement_.cell_of_group[move.first] == home &&
            moves_.size() < tuning_.largest_cluster &&
            std::ranges::find(moves_, move) == moves_.end() && random_.chance(cohesion) &&
            serves(cell, move.first)) {
            moves_.push_back(move);
        }
    };
    for (size_t next = 0; cohesion > 0 && next < moves_.size(); ++next) {
        for (const int value : values_of_group_[moves_[next].first]) {
            offer(problem_.producer[value]);
            std::ranges::for_each(problem_.consumers[value], offer);
        }
    }
    if (!groups_at_[cell].empty() && random_.chance(0.2)) {
        const int partner = random_.pick(groups_at_[cell]);
        if (serves(home, partner)) moves_.emplace_back(partner, home);
    }
    return true;
}

void GlobalPlacer::propose_cell(Cell from, Cell to) {
    if (from == to) return;
    for (const int group : groups_at_[from]) moves_.emplace_back(group, to);
}

bool GlobalPlacer::propose_exchange(Cell a) {
    const Cell b = pick_destination(random_.pick(groups_at_[a]));
    if (b == kNone || a == b || !reached_.has(b)) return false;
    propose_cell(a, b);
    propose_cell(b, a);
    return std::ranges::all_of(moves_, [&](auto move) { return serves(move.second, move.first); });
}

// Moves a server with its banks, and gives the cells that they leave to the atoms in their way.
bool GlobalPlacer::propose_unit(Cell server) {
    if (server == kNone) return false;
    Cell target = server;
    while (target != kNone && random_.chance(0.65)) target = random_.pick(kNeighbours[target]);
    if (target == kNone) return false;
    proposed_.usable = placement_.usable;
    proposed_.any_dedicated = placement_.any_dedicated;
    proposed_.banks = placement_.banks;
    std::vector<Cell> left = {server};
    std::vector<Bank> banks;
    for (const Cell cell : kNeighbours[server]) {
        if (cell == kNone || proposed_.banks[cell].server != server) continue;
        left.push_back(cell);
        banks.push_back(std::exchange(proposed_.banks[cell], {}));
    }
    const auto vacant = [&](Cell cell) {
        return proposed_.open(cell) && !is_server(proposed_, cell);
    };
    if (!vacant(target)) return false;
    std::vector<Cell> taken = {target};
    for (const Bank& bank : banks) {
        const Cell cell = random_.pick(kNeighbours[target]);
        if (!vacant(cell)) return false;
        proposed_.banks[cell] = {bank.table, bank.part, target, bank.dedicated};
        taken.push_back(cell);
    }
    propose_cell(server, target);
    std::vector<Cell> freed;
    std::ranges::copy_if(left, std::back_inserter(freed),
                         [&](Cell cell) { return std::ranges::count(taken, cell) == 0; });
    for (const Cell cell : taken) {
        if (std::ranges::count(left, cell) > 0) continue;
        propose_cell(cell, freed.back());
        freed.pop_back();
    }
    return unit_moves_ = true;
}

}  // namespace search
