// Simulated annealing on placement, routes, order and code together, scored by the real code.
#pragma once

#include <memory>
#include <optional>

#include "judge.hpp"
#include "moves.hpp"

namespace search {

// One stretch of the search. Temperature and prices are in nanoseconds of the hottest block.
struct Stage {
    int64_t work;
    double temperature;
    double overflow_price;  // for a word past the 64th, or a tenth of a node too many
    double word_price;
    double blur;
    double node_price;  // as a share of the latency
    bool drafts;        // on estimates, rather than real code
};

class Annealer {
  public:
    // Starts from the best of several first orders. Throws if no route reaches some atom.
    Annealer(const Problem& problem, const Placement& placement, uint64_t seed);

    Annealer(const Problem& problem, Plan start, uint64_t seed);

    void run(const Stage& stage);
    void limit_nodes(int most);
    void bear_grudges(float growth, float fading);
    // Returns to the best plan seen that fits, if there was one.
    void recall_best();

    Score score() const { return desk_->score; }
    // Its logarithm, without the price of nodes, is what the search makes small.
    double goal() const;
    // How far a plan is from fitting, in words; a node too many counts as ten.
    int excess(const Score& score) const;
    bool fits(const Score& score) const { return excess(score) == 0; }
    const Problem& problem() const { return problem_; }
    const Plan& plan() const { return desk_->plan; }
    const PerCell<int>& words() const { return desk_->judge.words(); }
    NodeImage image(Cell cell) { return desk_->judge.image(cell); }

  private:
    // A plan with the tools that refer to it.
    struct Desk {
        Desk(const Problem& problem, Plan start, Random& random);
        void judge_all();

        Plan plan;
        Editor editor;
        Judge judge;
        Mover mover;
        Score score;
    };

    double cost_of_time(double latency) const;
    double penalty(const Score& score, const Stage& stage) const;
    void remember(const Stage& stage);
    void refresh();
    void anneal(const Stage& stage);

    const Problem& problem_;
    Random random_;
    std::unique_ptr<Desk> desk_;
    std::optional<Plan> best_;
    double best_cost_ = 0;
    double nanosecond_ = 0;  // the share of the goal that one in the hottest block makes
};

}  // namespace search
