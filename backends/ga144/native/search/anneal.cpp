#include "anneal.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "order.hpp"

namespace search {

namespace {

constexpr int kMoveWork = 1000;
constexpr int kKeptBetweenRekeys = 24;
// Of work when time is the goal, and of time when work is: either stands in the way of later moves.
constexpr double kMinorWeight = 0.1;
constexpr double kLeastSurplusPrice = 30;
// The stages of a pipeline share the blame for its period, as parallel paths do for a latency.
constexpr double kNodesPerStage = 10;
// No single move gains more latency than this share, so a larger loss needs no timing.
constexpr double kLargestGain = 0.05;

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

Annealer::Desk::Desk(const Problem& problem, Plan start, Random& random)
    : plan(std::move(start)),
      editor(problem, plan),
      judge(problem, plan),
      mover(editor, random, judge.words()) {}

void Annealer::Desk::judge_all() {
    for (Cell cell = 0; cell < kCells; ++cell) editor.touch(cell);
    editor.sort();
    score = judge.recompile(editor.touched());
    score.latency = judge.latency(0);
    editor.keep();
    judge.keep();
}

Annealer::Annealer(const Problem& problem, const Placement& placement, uint64_t seed)
    : problem_(problem), random_(seed) {
    const auto badness = [](const Score& score) {
        return score.latency * (1 + 8.0 * score.overflow / score.words);
    };
    for (const OrderStyle style : kStyles) {
        const std::vector<double> times = order_atoms(problem, placement, style);
        for (const Haste haste : {Haste::Eager, Haste::Lazy}) {
            auto desk =
                std::make_unique<Desk>(problem, unrouted_plan(problem, placement, times), random_);
            // Until there is code, the length of a node's agenda must stand in for its size.
            PerCell<int> words{};
            Router router(desk->editor, random_, words);
            for (int value = 0; value < problem.values(); ++value) {
                for (Cell cell = 0; cell < kCells; ++cell) {
                    words[cell] = 3 * static_cast<int>(desk->plan.agendas[cell].size()) / 2;
                }
                if (!router.mend(value, haste)) throw std::logic_error("a node is walled in");
            }
            for (Cell cell = 0; cell < kCells; ++cell) desk->editor.touch(cell);
            if (!router.finish()) throw std::logic_error("a node is walled in");
            desk->judge_all();
            if (!desk_ || badness(desk->score) < badness(desk_->score)) desk_ = std::move(desk);
        }
    }
}

Annealer::Annealer(const Problem& problem, Plan start, uint64_t seed)
    : problem_(problem),
      random_(seed),
      desk_(std::make_unique<Desk>(problem, std::move(start), random_)) {
    desk_->judge_all();
}

void Annealer::limit_nodes(int most) {
    desk_->plan.placement.max_nodes = most;
    best_.reset();
}

void Annealer::bear_grudges(float growth, float fading) {
    desk_->judge.bear_grudges(growth, fading);
    desk_->score.crowding = desk_->judge.recompile({}).crowding;
}

double Annealer::goal() const {
    return problem_.goal == Goal::Energy ? score().busy + 1 : score().latency;
}

double Annealer::cost_of_time(double latency) const {
    return (problem_.goal == Goal::Energy ? kMinorWeight : 1) * rough_log(latency);
}

int Annealer::excess(const Score& score) const {
    return score.overflow + 10 * std::max(0, score.nodes - plan().placement.max_nodes);
}

double Annealer::penalty(const Score& score, const Stage& stage) const {
    // A node is hard to shed once it has work, so one too many is never cheap.
    const double crowding =
        stage.overflow_price * score.crowding +
        std::max(stage.overflow_price, kLeastSurplusPrice) * (excess(score) - score.overflow);
    return stage.node_price * score.nodes +
           (problem_.goal == Goal::Energy ? 1 : kMinorWeight) * rough_log(score.busy + 1) +
           nanosecond_ * (crowding + stage.word_price * score.words);
}

void Annealer::remember(const Stage& stage) {
    Score& score = desk_->score;
    score.latency = desk_->judge.latency(0);
    const double cost = rough_log(goal()) + stage.node_price * score.nodes;
    if (!fits(score) || (best_ && cost >= best_cost_)) return;
    best_ = desk_->plan;
    best_cost_ = cost;
}

void Annealer::refresh() {
    desk_->judge.rekey();
    desk_->mover.crowded.clear();
    for (Cell cell = 0; cell < kCells; ++cell) {
        if (words()[cell] > kRamWords) desk_->mover.crowded.push_back(cell);
    }
    desk_->mover.critical.clear();
    if (problem_.goal == Goal::Energy) return;
    desk_->judge.trace_critical_path(random_, desk_->mover.critical);
}

void Annealer::run(const Stage& stage) {
    remember(stage);
    const auto set_drafting = [&](bool drafting) {
        if (!stage.drafts) return;
        desk_->judge.set_drafting(drafting);
        desk_->judge_all();
    };
    set_drafting(true);
    anneal(stage);
    set_drafting(false);
    remember(stage);
}

void Annealer::anneal(const Stage& stage) {
    auto& [plan, editor, judge, mover, score] = *desk_;
    const auto blur = static_cast<float>(stage.blur);
    nanosecond_ = hottest_runs(problem_) / goal();
    if (plan.placement.hosts() > 1) nanosecond_ /= 1 + score.nodes / kNodesPerStage;
    const int64_t end = judge.work() + stage.work;
    refresh();
    double time_cost = cost_of_time(judge.latency(blur));
    double other_cost = penalty(score, stage);
    for (int64_t moves = 0, kept = 0; judge.work() + moves * kMoveWork < end; ++moves) {
        if (!mover.move(!stage.drafts)) {
            editor.undo();
            continue;
        }
        const Score next = judge.recompile(editor.touched());
        const double next_other = penalty(next, stage);
        const double limit = time_cost + other_cost - next_other +
                             random_.tolerance(stage.temperature * nanosecond_);
        const double next_time =
            limit < time_cost - kLargestGain ? time_cost : cost_of_time(judge.latency(blur));
        if (next_time > limit) {
            editor.undo();
            judge.undo();
            continue;
        }
        editor.keep();
        judge.keep();
        const bool now_fits = fits(next) && !fits(score);
        score = next;
        time_cost = next_time;
        other_cost = next_other;
        if (now_fits && !stage.drafts) remember(stage);
        if (++kept % (stage.drafts ? 3 * kKeptBetweenRekeys : kKeptBetweenRekeys) == 0) refresh();
    }
}

void Annealer::recall_best() {
    if (!best_) return;
    desk_ = std::make_unique<Desk>(problem_, *best_, random_);
    desk_->judge_all();
}

}  // namespace search
