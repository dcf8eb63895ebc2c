// Detailed placement: simulated annealing on placement, routes, schedules and code together.
#pragma once

#include <memory>
#include <optional>

#include "place/evaluator.hpp"
#include "place/moves.hpp"

namespace search {

// One stretch of the search. Temperature and prices are in nanoseconds of the hottest block.
struct DetailedStage {
    int64_t work;
    double temperature;
    double overflow_price;  // for a word past the 64th, or a tenth of a node too many
    double word_price;
    double blur;
    double node_price;  // as a share of the latency
    bool estimated;     // on estimated code, rather than exact
};

class Annealer {
  public:
    // Starts from the best of several first orders. Null if no route reaches some atom.
    static std::unique_ptr<Annealer> route(const Problem& problem, const Tuning& tuning,
                                           const Placement& placement, uint64_t seed);

    Annealer(const Problem& problem, const Tuning& tuning, ChipPlan start, uint64_t seed);

    void run(const DetailedStage& stage);
    void limit_nodes(int most);
    void update_history(float growth, float fading);
    // Returns to the best plan seen that fits, if there was one.
    void recall_best();

    Score score() const { return workspace_->score; }
    // Its logarithm, without the price of nodes, is what the search makes small.
    double goal() const;
    // How far a plan is from fitting, in words; a node too many counts as ten.
    int excess(const Score& score) const;
    bool fits(const Score& score) const { return excess(score) == 0; }
    const Problem& problem() const { return problem_; }
    const ChipPlan& plan() const { return workspace_->plan; }
    const PerCell<int>& words() const { return workspace_->evaluator.words(); }
    NodeImage image(Cell cell) { return workspace_->evaluator.image(cell); }

  private:
    // A plan with the tools that refer to it.
    struct Workspace {
        Workspace(const Problem& problem, const Tuning& tuning, ChipPlan start, Random& random);
        void evaluate_all();

        ChipPlan plan;
        Editor editor;
        Evaluator evaluator;
        Mover mover;
        Score score;
    };

    Annealer(const Problem& problem, const Tuning& tuning, uint64_t seed);

    bool start_from(const Placement& placement);
    double cost_of_time(double latency) const;
    double penalty(const Score& score, const DetailedStage& stage) const;
    void remember(const DetailedStage& stage);
    void refresh();
    void anneal(const DetailedStage& stage);

    const Problem& problem_;
    const Tuning tuning_;
    Random random_;
    std::unique_ptr<Workspace> workspace_;
    std::optional<ChipPlan> best_;
    double best_cost_ = 0;
    double nanosecond_ = 0;  // the share of the goal that one in the hottest block makes
};

}  // namespace search
