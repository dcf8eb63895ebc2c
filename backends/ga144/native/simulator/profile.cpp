#include "profile.hpp"

#include <algorithm>
#include <utility>

namespace ga144 {
namespace {

Port port_to(Site site, Site neighbour) {
    return *std::ranges::find_if(kPorts,
                                 [&](Port port) { return beyond(site, port) == neighbour; });
}

std::map<Link, uint64_t> by_number(const auto& counts) {
    std::map<Link, uint64_t> links;
    for (Site site = 0; site < kSites; ++site) {
        for (Port port : kPorts) {
            if (const uint64_t words = counts[site][port]) {
                links[{number_of(site), number_of(beyond(site, port))}] = words;
            }
        }
    }
    return links;
}

}  // namespace

Profiler::Profiler(Window window) : window_(window), length_(window.end - window.start) {}

Picoseconds Profiler::within(Picoseconds time) const {
    return std::clamp<Picoseconds>(time - window_.start, 0, length_);
}

void Profiler::sleep(Site site, Picoseconds from, Picoseconds until, Wait wait) {
    if (from == until) return;
    Lane& lane = lanes_[site];
    from = within(from);
    until = within(until);
    if (lane.woke < from) append(lane.bursts, {lane.woke, from, from - lane.woke, lane.wait});
    if (wait.address >= 0) lane.waits.at(wait.address) += until - from;
    lane.woke = until;
    lane.wait = wait;
    while (burst_count_ > kMostBursts) coarsen();
}

void Profiler::append(std::vector<Burst>& bursts, const Burst& burst) {
    if (!bursts.empty() && burst.end - bursts.back().start < grain_) {
        bursts.back().end = burst.end;
        bursts.back().awake += burst.awake;
    } else {
        bursts.push_back(burst);
        ++burst_count_;
    }
}

void Profiler::coarsen() {
    grain_ = std::max(2 * kPortTime, grain_ + grain_ / 2);
    burst_count_ = 0;
    for (Lane& lane : lanes_) {
        const std::vector<Burst> fine = std::exchange(lane.bursts, {});
        for (const Burst& burst : fine) append(lane.bursts, burst);
    }
}

void Profiler::transfer(Site writer, std::span<const Site> readers, Site latest, Picoseconds start,
                        bool with_host) {
    if (start + kPortTime <= window_.start || start >= window_.end) return;
    Trail& trail = lanes_[latest].trail;
    extend(trail, latest, start);
    ++trail.traffic[writer][port_to(writer, latest == writer ? readers.front() : latest)];
    if (writer != latest) lanes_[writer].trail = trail;
    for (Site reader : readers) {
        ++traffic_[writer][port_to(writer, reader)];
        if (reader != latest) lanes_[reader].trail = trail;
    }
    if (with_host && trail.end > critical_.end) critical_ = trail;
}

void Profiler::extend(Trail& trail, Site site, Picoseconds start) const {
    Step step{number_of(site), trail.end, within(start + kPortTime)};
    trail.running[site] += within(start) - trail.end;
    trail.end = step.end;
    std::shared_ptr<const Trace> earlier = trail.last;
    if (earlier && earlier->step.node == step.node && earlier->step.end == step.start) {
        step.start = earlier->step.start;
        earlier = earlier->earlier;
    } else if (earlier && earlier->count >= steps_allowed(step.start)) {
        return;
    }
    const int64_t count = earlier ? earlier->count + 1 : 1;
    trail.last = std::make_shared<const Trace>(Trace{step, count, std::move(earlier)});
}

// A path has a quarter of its steps to spend at once, and earns the rest evenly over the window.
int64_t Profiler::steps_allowed(Picoseconds time) const {
    return kMostSteps / 4 + time / (length_ / (kMostSteps * 3 / 4) + 1);
}

Profile Profiler::finish() && {
    Profile profile;
    for (Site site = 0; site < kSites; ++site) {
        Lane& lane = lanes_[site];
        const int number = number_of(site);
        if (!lane.bursts.empty()) profile.bursts[number] = std::move(lane.bursts);
        if (critical_.running[site]) profile.path_running[number] = critical_.running[site];
        for (size_t address = 0; address < lane.waits.size(); ++address) {
            if (lane.waits[address]) profile.waits[number][address] = lane.waits[address];
        }
    }
    for (const Trace* trace = critical_.last.get(); trace; trace = trace->earlier.get()) {
        profile.path.push_back(trace->step);
    }
    std::ranges::reverse(profile.path);
    profile.path_traffic = by_number(critical_.traffic);
    profile.traffic = by_number(traffic_);
    profile.grain = grain_;
    return profile;
}

}  // namespace ga144
