#include "place/route.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace search {

void Router::find_sinks(int value) {
    sinks_.clear();
    if (value == editor_.flag()) {
        plan_.needs_flag.each(
            [&](Cell cell) { sinks_.push_back({cell, base_key(kFlagBlock + 1)}); });
    } else {
        for (const int consumer : editor_.problem().consumers[value]) {
            const Event& event = plan_.events[consumer];
            if (event.to == kNone) continue;
            const auto sink = std::ranges::find(sinks_, event.to, &Sink::cell);
            if (sink == sinks_.end()) {
                sinks_.push_back({event.to, event.key});
            } else {
                sink->needed = std::min(sink->needed, event.key);
            }
        }
    }
    const Cell source = editor_.source(value);
    std::ranges::sort(sinks_, {}, [&](const Sink& sink) {
        return distance(source, sink.cell) * kCells + sink.cell;
    });
}

void Router::prune(int value) {
    const std::vector<int>& route = plan_.routes[value];
    for (bool pruned = true; pruned;) {
        CellSet useful;
        for (const Sink& sink : sinks_) useful.add(sink.cell);
        for (const int hop : route) useful.add(plan_.events[hop].from);
        pruned = false;
        for (int i = static_cast<int>(route.size()) - 1; i >= 0; --i) {
            if (useful.has(plan_.events[route[i]].to)) continue;
            editor_.remove_hop(route[i]);
            pruned = true;
        }
    }
}

void Router::cut(int hop) {
    const Event event = plan_.events[hop];
    editor_.remove_hop(hop);
    const std::vector<int>& route = plan_.routes[event.value];
    const auto leaves = [&](int next) { return plan_.events[next].from == event.to; };
    for (auto next = std::ranges::find_if(route, leaves); next != route.end();
         next = std::ranges::find_if(route, leaves)) {
        cut(*next);
    }
}

void Router::follow_producer(int value, Cell old_source) {
    const Cell source = editor_.source(value);
    const std::vector<int>& route = plan_.routes[value];
    const auto entering =
        std::ranges::find_if(route, [&](int hop) { return plan_.events[hop].to == source; });
    if (entering != route.end()) {
        editor_.remove_hop(*entering);
    } else if (!route.empty() && distance(source, old_source) == 1 && random_.chance(0.5)) {
        const double key = plan_.events[editor_.problem().producer[value]].key + kTick;
        editor_.reschedule(editor_.add_hop(value, source, old_source, key), key);
        return;
    }
    const auto leaves = [&](int hop) { return plan_.events[hop].from == old_source; };
    for (auto hop = std::ranges::find_if(route, leaves); hop != route.end();
         hop = std::ranges::find_if(route, leaves)) {
        cut(*hop);
    }
}

double Router::ready(int value, Cell cell) const {
    const int event = editor_.arrival(value, cell);
    return event == kNone ? base_key(kFlagBlock) : plan_.events[event].key;
}

float Router::cell_cost(Cell cell) {
    const int words = words_[cell];
    const float crowding =
        words == 0 ? tuning_.idle_node_cost
                   : tuning_.crowded_word_cost *
                         std::clamp(words - tuning_.roomy_words, 0, tuning_.most_crowded_words);
    return 1 + crowding * static_cast<float>(2 * random_.unit()) +
           static_cast<float>(tuning_.cost_noise * random_.unit());
}

// A* from the sink back to the nearest node that has the value. Leaves the path in `path_`.
bool Router::find_path(int value, Cell sink) {
    const Cell source = editor_.source(value);
    tree_.clear();
    // The host sends a word once, and passes nothing on.
    if (!plan_.placement.is_host(source) || plan_.routes[value].empty()) tree_.push_back(source);
    for (const int hop : plan_.routes[value]) {
        if (!plan_.placement.is_host(plan_.events[hop].to)) tree_.push_back(plan_.events[hop].to);
    }
    const auto nearest = [&](Cell cell) {
        int least = kCells;
        for (const Cell holder : tree_) least = std::min(least, distance(cell, holder));
        return least;
    };
    PerCell<uint8_t> towards_sink;
    PerCell<float> spent;
    CellSet seen;
    seen.add(sink);
    spent[sink] = 0;
    frontier_.assign(1, {0.0f, sink});
    while (!frontier_.empty()) {
        std::ranges::pop_heap(frontier_, std::greater{});
        const Cell cell = frontier_.back().second;
        frontier_.pop_back();
        Cell holder = kNone;
        for (const Cell next : kNeighbours[cell]) {
            if (next == kNone || seen.has(next) || !plan_.placement.linked(cell, next)) continue;
            const int left = nearest(next);
            if (left == 0) {
                if (holder == kNone || ready(value, next) < ready(value, holder)) holder = next;
            } else if (plan_.placement.passable(next) && next != shunned_) {
                seen.add(next);
                towards_sink[next] = static_cast<uint8_t>(cell);
                spent[next] = spent[cell] + cell_cost(next);
                frontier_.emplace_back(
                    spent[next] + tuning_.heuristic_weight * static_cast<float>(left), next);
                std::ranges::push_heap(frontier_, std::greater{});
            }
        }
        if (holder == kNone) continue;
        path_.assign({holder, cell});
        while (path_.back() != sink) path_.push_back(towards_sink[path_.back()]);
        return true;
    }
    return false;
}

Router::Timetable Router::timetable(double first, double window, HopTiming timing) {
    const int count = static_cast<int>(path_.size()) - 1;
    const double step = std::min(tuning_.hop_time, window / count);
    const double slack = window - step * (count - 1);
    switch (timing) {
        case HopTiming::Lazy:
            return {first, step, slack, 0};
        case HopTiming::Parked:
            return {first, step, slack, random_.below(count + 1)};
        case HopTiming::Between:
            return {first, step, slack * random_.unit(), 0};
        default:
            return {first, step, 0, 0};
    }
}

// How much a new transfer would hold up the node's next one, beyond what that can afford.
float Router::harm(Cell cell, double key) const {
    for (const int index : plan_.schedules[cell]) {
        const Event& next = plan_.events[index];
        if (next.key <= key || next.value == kNone) continue;
        const double wait =
            std::min<double>(next.waits[next.to == cell], next.key - key - tuning_.hop_time);
        return static_cast<float>(std::max(0.0, tuning_.hop_time - wait - next.slack));
    }
    return 0;
}

void Router::lay_path(int value, const Sink& sink, HopTiming timing) {
    const int count = static_cast<int>(path_.size()) - 1;
    const double first = ready(value, path_.front()) + kTick;
    const double window = std::max(sink.needed - kTick - first, kTick * count);
    if (value == editor_.flag()) timing = HopTiming::Eager;
    Timetable best = timetable(first, window, timing);
    float least = std::numeric_limits<float>::max();
    const bool has_choice = timing == HopTiming::Careful && window > tuning_.hop_time * count;
    for (int attempt = 0; has_choice && least > 0 && attempt < tuning_.careful_attempts;
         ++attempt) {
        const Timetable other =
            timetable(first, window, static_cast<HopTiming>(random_.below(kPlainTimings)));
        float total = 0;
        for (int i = 0; i < count && total < least; ++i) {
            total += harm(path_[i], other.key(i)) + harm(path_[i + 1], other.key(i));
        }
        if (total < least) best = other;
        least = std::min(least, total);
    }
    int hop = kNone;
    for (int i = 0; i < count; ++i)
        hop = editor_.add_hop(value, path_[i], path_[i + 1], best.key(i));
    if (plan_.events[hop].key >= sink.needed) editor_.reschedule(hop, plan_.events[hop].key);
}

bool Router::mend(int value, HopTiming timing) {
    find_sinks(value);
    prune(value);
    for (const Sink& sink : sinks_) {
        const int arrival = editor_.arrival(value, sink.cell);
        if (arrival == kNone) {
            if (!find_path(value, sink.cell)) return false;
            lay_path(value, sink, timing);
        } else if (plan_.events[arrival].key >= sink.needed) {
            editor_.reschedule(arrival, plan_.events[arrival].key);
        }
    }
    return true;
}

// An index that would arrive while another is being looked up waits until after its answer.
bool Router::take_turns(Cell server) {
    const std::vector<int>& schedule = plan_.schedules[server];
    const auto is_index = [&](int event) {
        return !editor_.is_atom(event) && plan_.events[event].to == server;
    };
    const auto is_answer = [&](int event) { return !editor_.is_atom(event) && !is_index(event); };
    bool moved = false;
    for (size_t i = 0; i + 3 < schedule.size(); i += 3) {
        const auto turn = schedule.begin() + i + 1;
        const auto answer = std::find_if(turn, schedule.end(), is_answer);
        if (answer == schedule.end()) return moved;
        // Several may be waiting by now, of which the first to be answered goes first.
        const int result = plan_.events[*answer].value;
        const int wanted = editor_.problem().atoms[editor_.problem().producer[result]].inputs[0];
        std::vector<int> early;
        std::copy_if(turn - 1, answer, std::back_inserter(early), [&](int event) {
            return is_index(event) && plan_.events[event].value != wanted;
        });
        double key = plan_.events[*answer].key;
        for (const int index : early) editor_.reschedule(index, key += 3 * kTick);
        if (early.empty()) continue;
        editor_.sort();
        moved = true;
    }
    return moved;
}

bool Router::finish() {
    editor_.sort();
    // Each wait may upset the turns of a later lookup.
    const std::vector<Cell>& touched = editor_.touched();
    bool moved = plan_.placement.any_dedicated;
    for (int round = 0; std::exchange(moved, false) && round < tuning_.most_turn_taking_rounds;
         ++round) {
        for (size_t i = 0; i < touched.size(); ++i) {
            moved |= plan_.placement.is_dedicated(touched[i]) && take_turns(touched[i]);
        }
    }
    return mend_flag();
}

bool Router::mend_flag() {
    const Problem& problem = editor_.problem();
    if (!problem.has_session) return true;
    bool changed = false;
    for (const Cell cell : editor_.touched()) {
        if (plan_.placement.is_host(cell)) continue;
        const auto in_session = [&](int event) {
            return problem.in_session[plan_.events[event].block];
        };
        const bool needed = std::ranges::any_of(plan_.schedules[cell], in_session) &&
                            !streams(problem, plan_, cell);
        changed |= needed != plan_.needs_flag.has(cell);
        editor_.set_needs_flag(cell, needed);
    }
    if (!changed) return true;
    if (!mend(editor_.flag(), HopTiming::Eager)) return false;
    editor_.sort();
    return true;
}

}  // namespace search
