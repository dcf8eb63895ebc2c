#include "place/detailed.hpp"

#include <algorithm>
#include <numeric>

#include "place/order.hpp"

namespace search {

namespace {

constexpr std::array kStyles = {OrderStyle{0, false},   OrderStyle{3, false}, OrderStyle{30, false},
                                OrderStyle{1e4, false}, OrderStyle{0, true},  OrderStyle{3, true},
                                OrderStyle{30, true},   OrderStyle{1e4, true}};

// How often the block with most work runs.
double hottest_runs(const Problem& problem) {
    std::vector<double> work(problem.blocks(), 0);
    for (const Atom& atom : problem.atoms) {
        work[atom.block] += atom_time(problem, atom) * problem.weights[atom.block];
    }
    return problem.weights[std::ranges::max_element(work) - work.begin()];
}

}  // namespace

Annealer::Workspace::Workspace(const Problem& problem, const Tuning& tuning, ChipPlan start,
                               Random& random)
    : plan(std::move(start)),
      editor(problem, plan),
      evaluator(problem, tuning, plan),
      mover(tuning, editor, random, evaluator.words()) {}

void Annealer::Workspace::evaluate_all() {
    for (Cell cell = 0; cell < kCells; ++cell) editor.touch(cell);
    editor.sort();
    score = evaluator.recompile(editor.touched());
    score.latency = evaluator.latency(0);
    editor.keep();
    evaluator.keep();
}

Annealer::Annealer(const Problem& problem, const Tuning& tuning, uint64_t seed)
    : problem_(problem), tuning_(tuning), random_(seed) {}

std::unique_ptr<Annealer> Annealer::route(const Problem& problem, const Tuning& tuning,
                                          const Placement& placement, uint64_t seed) {
    std::unique_ptr<Annealer> annealer(new Annealer(problem, tuning, seed));
    return annealer->start_from(placement) ? std::move(annealer) : nullptr;
}

bool Annealer::start_from(const Placement& placement) {
    const auto badness = [&](const Score& score) {
        return score.latency * (1 + tuning_.first_overflow_weight * score.overflow / score.words);
    };
    for (const OrderStyle style : kStyles) {
        const std::vector<double> times = order_atoms(problem_, placement, style);
        for (const HopTiming timing : {HopTiming::Eager, HopTiming::Lazy}) {
            auto workspace = std::make_unique<Workspace>(
                problem_, tuning_, unrouted_plan(problem_, placement, times), random_);
            // Until there is code, the length of a node's schedule must stand in for its size.
            PerCell<int> words{};
            Router router(tuning_, workspace->editor, random_, words);
            for (int value = 0; value < problem_.values(); ++value) {
                for (Cell cell = 0; cell < kCells; ++cell) {
                    words[cell] = 3 * static_cast<int>(workspace->plan.schedules[cell].size()) / 2;
                }
                if (!router.mend(value, timing)) return false;
            }
            for (Cell cell = 0; cell < kCells; ++cell) workspace->editor.touch(cell);
            if (!router.finish()) return false;
            workspace->evaluate_all();
            if (!workspace_ || badness(workspace->score) < badness(workspace_->score))
                workspace_ = std::move(workspace);
        }
    }
    return true;
}

Annealer::Annealer(const Problem& problem, const Tuning& tuning, ChipPlan start, uint64_t seed)
    : Annealer(problem, tuning, seed) {
    workspace_ = std::make_unique<Workspace>(problem, tuning_, std::move(start), random_);
    workspace_->evaluate_all();
}

void Annealer::limit_nodes(int most) {
    workspace_->plan.placement.max_nodes = most;
    best_.reset();
}

void Annealer::update_history(float growth, float fading) {
    workspace_->evaluator.update_history(growth, fading);
    workspace_->score.crowding = workspace_->evaluator.recompile({}).crowding;
}

double Annealer::goal() const {
    return problem_.goal == Goal::Energy ? score().busy + 1 : score().latency;
}

double Annealer::cost_of_time(double latency) const {
    return (problem_.goal == Goal::Energy ? tuning_.minor_weight : 1) * rough_log(latency);
}

int Annealer::excess(const Score& score) const {
    return score.overflow + 10 * std::max(0, score.nodes - plan().placement.max_nodes);
}

double Annealer::penalty(const Score& score, const DetailedStage& stage) const {
    // A node is hard to shed once it has work, so one too many is never cheap.
    const double crowding = stage.overflow_price * score.crowding +
                            std::max(stage.overflow_price, tuning_.least_surplus_price) *
                                (excess(score) - score.overflow);
    return stage.node_price * score.nodes +
           (problem_.goal == Goal::Energy ? 1 : tuning_.minor_weight) * rough_log(score.busy + 1) +
           nanosecond_ * (crowding + stage.word_price * score.words);
}

void Annealer::remember(const DetailedStage& stage) {
    Score& score = workspace_->score;
    score.latency = workspace_->evaluator.latency(0);
    const double cost = rough_log(goal()) + stage.node_price * score.nodes;
    if (!fits(score) || (best_ && cost >= best_cost_)) return;
    best_ = workspace_->plan;
    best_cost_ = cost;
}

void Annealer::refresh() {
    workspace_->evaluator.rekey();
    workspace_->mover.crowded.clear();
    for (Cell cell = 0; cell < kCells; ++cell) {
        if (words()[cell] > kRamWords) workspace_->mover.crowded.push_back(cell);
    }
    workspace_->mover.critical.clear();
    if (problem_.goal == Goal::Energy) return;
    workspace_->evaluator.trace_critical_path(random_, workspace_->mover.critical);
}

void Annealer::run(const DetailedStage& stage) {
    remember(stage);
    const auto set_estimating = [&](bool estimating) {
        if (!stage.estimated) return;
        workspace_->evaluator.set_estimating(estimating);
        workspace_->evaluate_all();
    };
    set_estimating(true);
    anneal(stage);
    set_estimating(false);
    remember(stage);
}

void Annealer::anneal(const DetailedStage& stage) {
    auto& [plan, editor, evaluator, mover, score] = *workspace_;
    const auto blur = static_cast<float>(stage.blur);
    nanosecond_ = hottest_runs(problem_) / goal();
    if (plan.placement.hosts() > 1)
        nanosecond_ /= 1 + score.nodes / tuning_.nodes_per_pipeline_stage;
    const int64_t end = evaluator.work() + stage.work;
    refresh();
    double time_cost = cost_of_time(evaluator.latency(blur));
    double other_cost = penalty(score, stage);
    for (int64_t moves = 0, kept = 0; evaluator.work() + moves * tuning_.move_work < end; ++moves) {
        if (!mover.move(!stage.estimated)) {
            editor.undo();
            continue;
        }
        const Score next = evaluator.recompile(editor.touched());
        const double next_other = penalty(next, stage);
        const double limit = time_cost + other_cost - next_other +
                             random_.tolerance(stage.temperature * nanosecond_);
        const double next_time = limit < time_cost - tuning_.largest_gain
                                     ? time_cost
                                     : cost_of_time(evaluator.latency(blur));
        if (next_time > limit) {
            editor.undo();
            evaluator.undo();
            continue;
        }
        editor.keep();
        evaluator.keep();
        const bool now_fits = fits(next) && !fits(score);
        score = next;
        time_cost = next_time;
        other_cost = next_other;
        if (now_fits && !stage.estimated) remember(stage);
        if (++kept % (stage.estimated ? tuning_.estimated_moves_between_retimings
                                      : tuning_.moves_between_retimings) ==
            0)
            refresh();
    }
}

void Annealer::recall_best() {
    if (!best_) return;
    workspace_ = std::make_unique<Workspace>(problem_, tuning_, *best_, random_);
    workspace_->evaluate_all();
}

}  // namespace search
