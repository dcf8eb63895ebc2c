#include "place/global.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "place/order.hpp"

namespace search {

namespace {

// What it costs a node to be `over` its words. Taking one atom out of a tight knot often adds more
// transfers than it saves, so a node that is far over must gain by every atom that it sheds.
float crowding(const Tuning& tuning, float over, int atoms) {
    return over + tuning.crowded_atom_words * static_cast<float>(atoms) *
                      std::min(1.0f, over / tuning.far_over_words);
}

}  // namespace

GlobalPlacer::GlobalPlacer(const Problem& problem, const Tuning& tuning, Placement start,
                           Stretches stretches, uint64_t seed)
    : problem_(problem),
      tuning_(tuning),
      placement_(std::move(start)),
      stretches_(std::move(stretches)),
      random_(seed),
      criticality_(problem, tuning_),
      values_of_group_(problem.groups.size()),
      rows_first_(problem.values()),
      value_stamps_(problem.values()) {
    describe_atoms();
    for (int group = 0; group < std::ssize(problem.groups); ++group) {
        if (problem.at_host(problem.atoms[problem.groups[group][0]])) continue;
        movable_.push_back(group);
        groups_at_[placement_.cell_of_group[group]].push_back(group);
    }
    reached_ = reachable(placement_);
}

void GlobalPlacer::describe_atoms() {
    const int first_table = problem_.blocks();
    const int first_snippet = first_table + static_cast<int>(problem_.tables.size());
    fixtures_ = first_snippet + static_cast<int>(problem_.snippets.size());
    relay_words_.assign(problem_.values(), tuning_.relay_words);
    for (const Atom& atom : problem_.atoms) {
        std::vector<Fixture> fixtures = {{atom.block, tuning_.control_words}};
        if (problem_.in_session[atom.block])
            fixtures.push_back({kFlagBlock, tuning_.session_words});
        float words = tuning_.access_words;
        if (atom.role == Role::Compute) {
            const Snippet& snippet = problem_.snippets[atom.subject];
            words = snippet.words + tuning_.atom_shuffle_words;
            if (snippet.words >= tuning_.shared_snippet_words) {
                fixtures.push_back(
                    {first_snippet + atom.subject, words - tuning_.snippet_call_words});
                words = tuning_.snippet_call_words;
            }
            if (snippet.table != kNone) {
                const auto table_words = static_cast<float>(problem_.tables[snippet.table].words);
                fixtures.push_back({first_table + snippet.table, table_words});
            }
        }
        atom_words_.push_back(words);
        atom_fixtures_.push_back(fixtures);
        for (const auto* values : {&atom.inputs, &atom.outputs}) {
            for (const int value : *values) {
                values_of_group_[atom.group].push_back(value);
                if (problem_.at_host(atom)) relay_words_[value] = tuning_.host_relay_words;
            }
        }
    }
}

GlobalPlacer::Site& GlobalPlacer::site(Cell cell) {
    if (!touched_.has(cell)) {
        touched_.add(cell);
        old_sites_.emplace_back(cell, sites_[cell]);
    }
    return sites_[cell];
}

float GlobalPlacer::cost_of(Cell cell) const {
    const Site& site = sites_[cell];
    if (site.guests == 0) return 0;
    const auto overflow_price = static_cast<float>(stage_.overflow_price);
    // Routes here are straight lines. One that crosses a bank will really have to go round it.
    const auto detours = [&](int ends) { return ends * tuning_.detour_words * overflow_price; };
    if (!placement_.open(cell)) return detours(site.guests);
    const bool dedicated = placement_.is_dedicated(cell);
    const float words = dedicated ? 0 : site.words;
    const float over = std::max(0.0f, words - static_cast<float>(stage_.capacity));
    const float excess = crowding(tuning_, over, site.atoms);
    const float cost = node_price_ + (dedicated ? detours(site.passing) : 0) +
                       static_cast<float>(stage_.word_price) * words +
                       overflow_price * excess * (1 + excess / tuning_.far_over_words);
    // Summed phase by phase, so that the compiler can use vectors without changing the result.
    Load overrun{};
    for (int hot = 0; hot < criticality_.hot_laps; ++hot) {
        const float length = criticality_.hot[hot].phase_length;
        const float price = criticality_.hot[hot].price;
        for (int i = 0; i < kPhases; ++i) {
            const float over = site.loads[hot][i] - tuning_.idle_share * length;
            const float late = over > 0 ? over : 0;
            overrun[i] += late * late * price;
        }
    }
    const float delay = std::accumulate(overrun.begin(), overrun.end(), 0.0f);
    return cost + static_cast<float>(stage_.time_price) * delay;
}

void GlobalPlacer::count_fixture(Cell cell, Fixture fixture, int sign) {
    const int index = cell * fixtures_ + fixture.id;
    int& count = fixture_counts_[index];
    old_counts_.emplace_back(index, count);
    if (count == 0 || count + sign == 0)
        site(cell).words += static_cast<float>(sign) * fixture.words;
    count += sign;
}

void GlobalPlacer::count_group(int group, int sign) {
    const Cell cell = placement_.cell_of_group[group];
    Site& home = site(cell);
    const auto scale = static_cast<float>(sign);
    if (!stretches_.empty()) {
        const auto [first, last] = stretches_[group];
        const auto place = static_cast<float>(placement_.places[cell]);
        travel_ += scale * tuning_.off_track_time * std::max({0.0f, first - place, place - last});
    }
    for (const int atom : problem_.groups[group]) {
        home.atoms += sign;
        home.guests += sign;
        home.words += scale * atom_words_[atom];
        for (const Fixture fixture : atom_fixtures_[atom]) count_fixture(cell, fixture, sign);
        const int hot = criticality_.hot_of_block[problem_.atoms[atom].block];
        if (hot == kNone) continue;
        for (int i = 0; i < kPhases; ++i) home.loads[hot][i] += scale * criticality_.loads[atom][i];
    }
}

void GlobalPlacer::count_route(int value, int sign) {
    const int producer = problem_.producer[value];
    const int block = problem_.atoms[producer].block;
    const int hot = criticality_.hot_of_block[block];
    const auto scale = static_cast<float>(sign);
    const auto cell_of = [&](int atom) {
        return placement_.cell_of_group[problem_.atoms[atom].group];
    };
    const Cell source = cell_of(producer);
    const float end_words = relay_words_[value] / 2;
    Load port_load = criticality_.departures[producer];
    for (float& load : port_load) load *= scale * tuning_.port_time;
    const auto count_end = [&](Cell cell, bool terminal) {
        if (terminal && placement_.is_host(cell)) return;
        Site& end = site(cell);
        end.guests += sign;
        end.passing += terminal ? 0 : sign;
        end.words += scale * (terminal ? tuning_.port_words : end_words);
        if (hot == kNone) return;
        for (int i = 0; i < kPhases; ++i) end.loads[hot][i] += port_load[i];
    };
    CellSet holders;
    holders.add(source);
    const std::vector<int>& consumers = problem_.consumers[value];
    for (size_t i = 0; i < consumers.size(); ++i) {
        const Cell sink = cell_of(consumers[i]);
        travel_ += scale * criticality_.weights[value][i] * travel_time(distance(source, sink));
        for (Cell cell = sink; !holders.has(cell);) {
            holders.add(cell);
            const int rows = row_of(source) - row_of(cell);
            const int columns = column_of(source) - column_of(cell);
            const bool by_row = columns == 0 || (rows != 0 && rows_first_[value]);
            const Cell previous =
                cell + (by_row ? (rows > 0 ? kColumns : -kColumns) : (columns > 0 ? 1 : -1));
            count_end(cell, cell == sink);
            count_end(previous, previous == source);
            if (cell != sink) count_fixture(cell, {block, tuning_.control_words}, sign);
            cell = previous;
        }
    }
}

void GlobalPlacer::rebuild() {
    criticality_.update(placement_.cell_of_group);
    node_price_ =
        static_cast<float>(stage_.node_price * criticality_.total / criticality_.hottest_runs);
    sites_.fill({});
    fixture_counts_.assign(static_cast<size_t>(kCells) * fixtures_, 0);
    for (const int group : movable_) count_group(group, 1);
    for (int value = 0; value < problem_.values(); ++value) count_route(value, 1);
    nodes_ = placement_.hosts();
    for (Cell cell = 0; cell < kCells; ++cell) {
        costs_[cell] = cost_of(cell);
        nodes_ += placement_.banks[cell].table != kNone ||
                  (placement_.open(cell) && sites_[cell].guests > 0);
    }
}

// Exchanges each group's cell with the one in `moves`, so a second call takes the move back.
void GlobalPlacer::apply(std::vector<std::pair<int, Cell>>& moves) {
    for (auto& [group, cell] : moves) std::swap(placement_.cell_of_group[group], cell);
}

void GlobalPlacer::try_move() {
    moves_.clear();
    values_.clear();
    unit_moves_ = false;
    const int group = random_.pick(movable_);
    const Cell home = placement_.cell_of_group[group];
    int dice = random_.below(1000);
    int turned = kNone;
    if ((dice -= tuning_.global_turns) < 0) {
        if (values_of_group_[group].empty()) return;
        values_.push_back(turned = random_.pick(values_of_group_[group]));
    } else if ((dice -= tuning_.global_exchanges) < 0) {
        if (!propose_exchange(home)) return;
    } else if (dice < tuning_.global_table_moves) {
        if (!stage_.moves_tables || !propose_unit(placement_.banks[random_.below(kCells)].server))
            return;
    } else if (!propose_groups(group)) {
        return;
    }
    ++stamp_;
    for (const auto& [moved, cell] : moves_) {
        for (const int value : values_of_group_[moved]) {
            if (std::exchange(value_stamps_[value], stamp_) != stamp_) values_.push_back(value);
        }
    }
    touched_ = {};
    old_sites_.clear();
    old_counts_.clear();
    travel_ = 0;
    const auto count = [&](int sign) {
        for (const auto& [moved, cell] : moves_) count_group(moved, sign);
        for (const int value : values_) count_route(value, sign);
    };
    const auto toggle = [&] {
        apply(moves_);
        if (turned != kNone) rows_first_[turned] ^= 1;
        if (unit_moves_) std::swap(placement_.banks, proposed_.banks);
    };
    const auto counts_as_node = [&](Cell cell, const Site& site) {
        return placement_.banks[cell].table != kNone || (placement_.open(cell) && site.guests > 0);
    };
    for (Cell cell = 0; unit_moves_ && cell < kCells; ++cell) {
        if (placement_.passable(cell) != proposed_.passable(cell) ||
            placement_.open(cell) != proposed_.open(cell))
            site(cell);
    }
    count(-1);
    toggle();
    count(1);

    work_ += std::ssize(old_sites_) + std::ssize(old_counts_) / 2;
    int nodes = nodes_;
    float change = travel_ * static_cast<float>(stage_.time_price / criticality_.hottest_runs);
    PerCell<float> costs;
    for (const auto& [cell, old] : old_sites_) {
        change += (costs[cell] = cost_of(cell)) - costs_[cell];
        const bool was_bank = (unit_moves_ ? proposed_ : placement_).banks[cell].table != kNone;
        nodes += counts_as_node(cell, sites_[cell]);
        nodes -= was_bank || (placement_.usable.has(cell) && old.guests > 0);
    }
    const auto too_many = [&](int number) { return std::max(0, number - placement_.max_nodes); };
    change += static_cast<float>((too_many(nodes) - too_many(nodes_)) * tuning_.surplus_node_words *
                                 stage_.overflow_price);

    CellSet reached = reached_;
    if (change > random_.tolerance(stage_.temperature) ||
        (unit_moves_ && (reached = reachable(placement_)).size() == 0)) {
        toggle();
        for (const auto& [cell, old] : old_sites_) sites_[cell] = old;
        for (auto old = old_counts_.rbegin(); old != old_counts_.rend(); ++old) {
            fixture_counts_[old->first] = old->second;
        }
        return;
    }
    reached_ = reached;
    nodes_ = nodes;
    for (const auto& [cell, old] : old_sites_) costs_[cell] = costs[cell];
    for (const auto& [moved, old_cell] : moves_) {
        std::erase(groups_at_[old_cell], moved);
        groups_at_[placement_.cell_of_group[moved]].push_back(moved);
    }
}

void GlobalPlacer::run(const GlobalStage& stage) {
    stage_ = stage;
    rebuild();
    for (work_ = 0; work_ < stage.work; ++work_) try_move();
}

Placement GlobalPlacer::placement() const {
    Placement result = placement_;
    drop_idle_banks(problem_, result);
    if (reachable(result).size() == 0) {
        result = placement_;
        move_stranded_lookups(problem_, result);
        drop_idle_banks(problem_, result);
    }
    choose_clients(problem_, result);
    return result;
}

}  // namespace search
