#include "tracer.hpp"

namespace ga144 {
namespace {

constexpr size_t kRuns = Words::kRuns;
// Fewer are done sooner one by one.
constexpr size_t kFewestTogether = 3;

template <class T>
void take_one_run(const std::vector<T>& mixed, size_t run, std::vector<T>& own) {
    own.resize(mixed.size() / kRuns);
    const T* from = mixed.data() + run;
    T* to = own.data();
    for (size_t i = 0, count = own.size(); i < count; ++i) to[i] = from[i * kRuns];
}

}  // namespace

Job Tracer::job(Feeds feeds, uint64_t seed) const {
    return {{{true, false}, {false, false}}, std::move(feeds), seed, budget_, false, false, {}};
}

std::optional<Outcome> Tracer::survey(const Run& run, size_t most) {
    Meter<uint32_t> meter(most);
    try {
        Outcome outcome = simulate(program_, job(run.first, run.second), poll_, meter);
        Survey all = survey_.joined_with(meter.survey());
        if (all.times.size() > most) return std::nullopt;
        survey_ = std::move(all);
        return outcome;
    } catch (const TooManySteps&) {
        return std::nullopt;
    }
}

void Tracer::trace(std::span<const Run> runs, const Take& take) {
    while (in_lockstep_ && runs.size() >= kFewestTogether) {
        const auto some = runs.first(std::min(runs.size(), kRuns));
        in_lockstep_ = trace_together(some, take);
        if (in_lockstep_) runs = runs.subspan(some.size());
    }
    for (const Run& run : runs) trace_alone(run, take);
}

void Tracer::trace_alone(const Run& run, const Take& take) {
    levels_.resize(survey_.times.size());
    Meter<uint32_t> meter(survey_, model_, levels_.data());
    take(simulate(program_, job(run.first, run.second), poll_, meter), levels_);
}

bool Tracer::trace_together(std::span<const Run> runs, const Take& take) {
    const auto run = [&](size_t i) -> const Run& { return runs[i % runs.size()]; };
    std::array<uint64_t, kRuns> seeds;
    for (size_t i = 0; i < kRuns; ++i) seeds[i] = run(i).second;
    Feeds feeds(run(0).first.size());
    for (size_t host = 0; host < feeds.size(); ++host) {
        for (size_t word = 0; word < run(0).first[host].size(); ++word) {
            for (size_t i = 0; i < kRuns; ++i)
                feeds[host].push_back(run(i).first.at(host).at(word));
        }
    }

    mixed_levels_.resize(survey_.times.size() * kRuns);
    Meter<Words> meter(survey_, model_, mixed_levels_.data());
    Outcome mixed;
    try {
        mixed = simulate(program_, job(std::move(feeds), 0), poll_, meter, seeds);
    } catch (const OutOfStep&) {
        return false;
    }
    for (size_t i = 0; i < runs.size(); ++i) {
        Outcome own = mixed;
        for (size_t host = 0; host < own.hosts.size(); ++host) {
            take_one_run(mixed.hosts[host].received, i, own.hosts[host].received);
        }
        take_one_run(mixed_levels_, i, levels_);
        take(std::move(own), levels_);
    }
    return true;
}

}  // namespace ga144
