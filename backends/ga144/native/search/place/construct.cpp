#include "place/construct.hpp"

#include <algorithm>
#include <numeric>

#include "place/evaluator.hpp"
#include "place/order.hpp"
#include "place/route.hpp"

namespace search {

namespace {

class Builder {
  public:
    Builder(const Problem& problem, const Tuning& tuning, const Placement& wish,
            PerCell<int>& reserves, uint64_t seed)
        : problem_(problem),
          tuning_(tuning),
          wish_(wish),
          reserves_(reserves),
          crowding_(reserves),
          random_(seed),
          plan_(unplaced_plan(problem, wish, order_atoms(problem, wish, {1e4, false}))),
          editor_(problem, plan_),
          evaluator_(problem, tuning, plan_),
          router_(tuning, editor_, random_, crowding_),
          settled_(problem.groups.size(), false) {}

    std::optional<ChipPlan> build() {
        // The hottest blocks choose first.
        std::vector<int> atoms(problem_.atoms.size());
        std::iota(atoms.begin(), atoms.end(), 0);
        std::ranges::sort(atoms, {}, [&](int atom) {
            const Event& event = plan_.events[atom];
            return std::tuple(-problem_.runs[event.block], event.key, atom);
        });
        if (!std::ranges::all_of(atoms, [&](int atom) { return place(atom); })) return std::nullopt;
        drop_idle_banks(problem_, plan_.placement);
        return plan_;
    }

  private:
    std::vector<Cell> choices(const Atom& atom) const {
        const Cell wished = plan_.placement.cell_of_group[atom.group];
        if (settled_[atom.group] || problem_.at_host(atom)) return {wished};
        const int table = problem_.banked_table_of(atom);
        std::vector<Cell> cells;
        wish_.usable.each([&](Cell cell) {
            const bool serves = table == kNone || wish_.bank_of(cell, table, 0) != kNone;
            if (wish_.open(cell) && serves) cells.push_back(cell);
        });
        std::ranges::stable_sort(cells, {}, [&](Cell cell) { return distance(cell, wished); });
        return cells;
    }

    bool place(int index) {
        const Atom& atom = problem_.atoms[index];
        const std::vector<Cell> cells = choices(atom);
        const int members = static_cast<int>(problem_.groups[atom.group].size());
        const int debt = tuning_.owed_words * (settled_[atom.group] ? -1 : members - 1);
        overflows_.fill(0);
        // An atom with little choice, such as a table's user, may take a node's last word.
        for (const bool last_resort : {false, true}) {
            for (const Cell cell : cells) {
                const int limit = last_resort
                                      ? kRamWords
                                      : tuning_.atom_fill - reserves_[cell] - owed_[cell] - debt;
                const int words = evaluator_.words()[cell];
                if (!last_resort && words >= limit) continue;
                const int routings = cells.size() == 1 ? tuning_.last_routings : tuning_.routings;
                if (!try_at(index, cell, limit, routings)) continue;
                settled_[atom.group] = true;
                owed_[cell] += debt;
                return true;
            }
        }
        const int most = std::ranges::max(overflows_);
        for (Cell cell = 0; cell < kCells; ++cell) {
            if (2 * overflows_[cell] > most) reserves_[cell] += tuning_.reserve_step;
        }
        return false;
    }

    bool try_at(int index, Cell cell, int limit, int routings) {
        for (int attempt = 0; attempt < routings; ++attempt) {
            editor_.place_atom(index, cell);
            // Routes may have delayed what it must follow.
            for (const int earlier : problem_.atoms[index].after) {
                editor_.reschedule(earlier, plan_.events[earlier].key);
            }
            const auto timing = static_cast<HopTiming>((attempt + 1) % kPlainTimings);
            const auto arrives = [&](int value) { return router_.mend(value, timing); };
            if (std::ranges::all_of(problem_.atoms[index].inputs, arrives) && router_.finish()) {
                const Score score = evaluator_.recompile(editor_.touched());
                if (score.overflow == 0 && score.nodes <= wish_.max_nodes &&
                    evaluator_.words()[cell] <= limit) {
                    for (const Cell changed : editor_.touched()) {
                        crowding_[changed] = evaluator_.words()[changed] + reserves_[changed];
                    }
                    editor_.keep();
                    evaluator_.keep();
                    return true;
                }
                for (const Cell changed : editor_.touched()) {
                    overflows_[changed] += evaluator_.words()[changed] > kRamWords;
                }
            }
            editor_.undo();
            evaluator_.undo();
        }
        return false;
    }

    const Problem& problem_;
    const Tuning& tuning_;
    const Placement& wish_;
    PerCell<int>& reserves_;
    PerCell<int> crowding_;     // words and reserves, which routes keep clear of
    PerCell<int> overflows_{};  // while placing the latest atom
    Random random_;
    ChipPlan plan_;
    Editor editor_;
    Evaluator evaluator_;
    Router router_;
    std::vector<bool> settled_;  // by group
    PerCell<int> owed_{};
};

}  // namespace

std::optional<ChipPlan> construct(const Problem& problem, const Tuning& tuning,
                                  const Placement& wish, uint64_t seed) {
    PerCell<int> reserves{};
    for (int attempt = 0; attempt < tuning.attempts; ++attempt) {
        if (auto plan = Builder(problem, tuning, wish, reserves, seed + attempt).build())
            return plan;
    }
    return std::nullopt;
}

}  // namespace search
