// The small random changes that the annealer tries on a plan.
#pragma once

#include "place/route.hpp"

namespace search {

class Mover {
  public:
    Mover(const Tuning& tuning, Editor& editor, Random& random, const PerCell<int>& words);

    // Makes one change. After false the plan may be broken, and must be undone.
    bool move(bool with_hints);

    // Events that deserve more of the moves. Some may since have left the plan.
    std::vector<int> critical;
    std::vector<Cell> crowded;

  private:
    int pick_event();
    int pick_atom_near(int event);
    Cell pick_destination(int atom);
    HopTiming pick_timing() {
        return random_.chance(tuning_.careful_share)
                   ? HopTiming::Careful
                   : static_cast<HopTiming>(random_.below(kPlainTimings));
    }

    bool move_atoms(int atom);
    bool swap_atoms(int atom);
    bool move_node(Cell from);
    bool reorder(int event);
    bool reroute(int event);
    bool move_bank(Cell server);
    bool flip(int event);

    void gather(int atom, double cohesion);
    void relocate(int group, Cell cell);
    bool settle();
    bool settle_banks(Cell server);
    bool place_bank(const Bank& bank);

    const Tuning& tuning_;
    Editor& editor_;
    const Problem& problem_;
    const ChipPlan& plan_;
    Random& random_;
    const PerCell<int>& words_;
    Router router_;
    std::vector<int> weighted_atoms_;  // atoms, the hot ones several times over
    std::vector<int> groups_;
    std::vector<int> values_;
    std::vector<std::pair<int, Cell>> moved_;  // groups, and where they were
};

}  // namespace search
