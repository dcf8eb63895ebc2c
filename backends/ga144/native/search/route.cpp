#include "route.hpp"

#include <algorithm>

namespace search {

namespace {

constexpr double kHopTime = 9;
constexpr int kRoomyWords = 54;

}  // namespace

void Router::find_sinks(int value) {
    sinks_.clear();
    if (value == editor_.flag()) {
        plan_.needs_flag.each(
            [&](Cell cell) { sinks_.push_back({cell, base_key(kFlagBlock + 1)}); });
    } else {
        for (const int consumer : editor_.problem().consumers[value]) {
            const Event& event = plan_.events[consumer];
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

float Router::toll(Cell cell) {
    const int words = words_[cell];
    const float crowding = words == 0 ? 0.4f : 0.15f * std::clamp(words - kRoomyWords, 0, 20);
    return 1 + crowding * static_cast<float>(2 * random_.unit()) +
           static_cast<float>(0.6 * random_.unit());
}

// A* from the sink back to the nearest node that has the value. Leaves the path in `path_`.
bool Router::find_path(int value, Cell sink) {
    const Cell host = plan_.placement.host;
    const Cell source = editor_.source(value);
    tree_.clear();
    // The host sends a word once, and passes nothing on.
    if (source != host || plan_.routes[value].empty()) tree_.push_back(source);
    for (const int hop : plan_.routes[value]) {
        if (plan_.events[hop].to != host) tree_.push_back(plan_.events[hop].to);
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
            if (next == kNone || seen.has(next)) continue;
            const int left = nearest(next);
            if (left == 0) {
                if (holder == kNone || ready(value, next) < ready(value, holder)) holder = next;
            } else if (plan_.placement.open(next) && next != shunned_) {
                seen.add(next);
                towards_sink[next] = static_cast<uint8_t>(cell);
                spent[next] = spent[cell] + toll(next);
                frontier_.emplace_back(spent[next] + 1.3f * static_cast<float>(left), next);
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

void Router::lay_path(int value, const Sink& sink, Haste haste) {
    const int count = static_cast<int>(path_.size()) - 1;
    const double first = ready(value, path_.front()) + kTick;
    const double window = std::max(sink.needed - kTick - first, kTick * count);
    const double step = std::min(kHopTime, window / count);
    const double slack = window - step * (count - 1);
    if (value == editor_.flag()) haste = Haste::Eager;
    const double wait = haste == Haste::Eager     ? 0
                        : haste == Haste::Between ? slack * random_.unit()
                                                  : slack;
    const int parked_before = haste == Haste::Parked ? random_.below(count + 1) : 0;
    int hop = kNone;
    for (int i = 0; i < count; ++i) {
        const double key = first + step * i + (i >= parked_before ? wait : 0);
        hop = editor_.add_hop(value, path_[i], path_[i + 1], key);
    }
    if (plan_.events[hop].key >= sink.needed) editor_.reschedule(hop, plan_.events[hop].key);
}

bool Router::mend(int value, Haste haste) {
    find_sinks(value);
    prune(value);
    for (const Sink& sink : sinks_) {
        const int arrival = editor_.arrival(value, sink.cell);
        if (arrival == kNone) {
            if (!find_path(value, sink.cell)) return false;
            lay_path(value, sink, haste);
        } else if (plan_.events[arrival].key >= sink.needed) {
            editor_.reschedule(arrival, plan_.events[arrival].key);
        }
    }
    return true;
}

bool Router::mend_flag() {
    const Problem& problem = editor_.problem();
    if (problem.session.empty()) return true;
    bool changed = false;
    for (const Cell cell : editor_.touched()) {
        if (cell == plan_.placement.host) continue;
        const bool needed = std::ranges::any_of(plan_.agendas[cell], [&](int event) {
            return problem.in_session[plan_.events[event].block];
        });
        changed |= needed != plan_.needs_flag.has(cell);
        editor_.set_needs_flag(cell, needed);
    }
    return !changed || mend(editor_.flag(), Haste::Eager);
}

}  // namespace search
