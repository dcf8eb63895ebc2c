// Global placement: annealing against estimates of size and time. A move here costs a hundredth of
// one that compiles code, so this settles the overall shape and leaves the details to `Annealer`.
#pragma once

#include <vector>

#include "place/criticality.hpp"
#include "place/placement.hpp"
#include "place/random.hpp"

namespace search {

// Temperature and prices are in nanoseconds of the hottest block.
struct GlobalStage {
    int64_t work;  // in nodes looked at
    double temperature;
    double overflow_price;  // for an estimated word past `capacity`
    double word_price;
    double time_price;
    double capacity;
    double node_price;  // as a share of the latency
    bool moves_tables;
};

// For each group, the stretch of a pipeline where it belongs. Empty for any other plan.
using Stretches = std::vector<std::pair<float, float>>;

class GlobalPlacer {
  public:
    GlobalPlacer(const Problem& problem, const Tuning& tuning, Placement start, Stretches stretches,
                 uint64_t seed);

    void run(const GlobalStage& stage);
    // The placement, without the banks that nothing reads.
    Placement placement() const;

  private:
    struct Site {
        float words = 0;
        int atoms = 0;
        int guests = 0;   // atoms, and ends of hops
        int passing = 0;  // those ends that only pass a value on
        std::array<Load, kHotLaps> loads{};
    };
    // Words that a node spends once, however many of its atoms need them.
    struct Fixture {
        int id;
        float words;
    };

    void describe_atoms();
    void rebuild();
    Site& site(Cell cell);
    float cost_of(Cell cell) const;
    void count_fixture(Cell cell, Fixture fixture, int sign);
    void count_group(int group, int sign);
    void count_route(int value, int sign);

    bool serves(Cell cell, int group) const;
    Cell pick_destination(int group);
    bool propose_groups(int group);
    bool propose_exchange(Cell a);
    bool propose_unit(Cell server);
    void propose_cell(Cell from, Cell to);
    void apply(std::vector<std::pair<int, Cell>>& moves);
    void try_move();

    const Problem& problem_;
    const Tuning tuning_;
    Placement placement_;
    const Stretches stretches_;
    Random random_;
    Criticality criticality_;
    GlobalStage stage_{};
    float node_price_ = 0;

    std::vector<float> atom_words_;
    std::vector<std::vector<Fixture>> atom_fixtures_;
    std::vector<float> relay_words_;  // by value
    std::vector<std::vector<int>> values_of_group_;
    std::vector<int> movable_;
    int fixtures_ = 0;

    PerCell<Site> sites_;
    PerCell<float> costs_{};
    PerCell<std::vector<int>> groups_at_;
    std::vector<int> fixture_counts_;
    std::vector<uint8_t> rows_first_;  // by value: which way its routes turn their corner
    CellSet reached_;
    int nodes_ = 0;
    int64_t work_ = 0;

    // The move being tried.
    std::vector<std::pair<int, Cell>> moves_;
    std::vector<int> values_;
    std::vector<int64_t> value_stamps_;
    int64_t stamp_ = 0;
    CellSet touched_;
    std::vector<std::pair<Cell, Site>> old_sites_;
    std::vector<std::pair<int, int>> old_counts_;
    Placement proposed_;
    bool unit_moves_ = false;
    float travel_ = 0;
};

}  // namespace search
