// Runs a session of one block over and over, under a meter.
#pragma once

#include <functional>
#include <optional>

#include "simulator.hpp"

namespace ga144 {

class Tracer {
  public:
    using Feeds = std::vector<std::vector<uint32_t>>;
    using Run = std::pair<Feeds, uint64_t>;  // with its seed
    using Take = std::function<void(Outcome, const std::vector<uint8_t>& levels)>;

    Tracer(Program program, Model model, uint64_t budget, Poll poll)
        : program_(std::move(program)), model_(model), budget_(budget), poll_(std::move(poll)) {}

    // Adds a run's steps to those known, unless there would then be over `most`.
    std::optional<Outcome> survey(const Run& run, size_t most);
    const Survey& steps() const { return survey_; }

    void trace(std::span<const Run> runs, const Take& take);

    // Until runs are first found to go different ways.
    bool in_lockstep() const { return in_lockstep_; }

  private:
    Job job(Feeds feeds, uint64_t seed) const;
    void trace_alone(const Run& run, const Take& take);
    bool trace_together(std::span<const Run> runs, const Take& take);

    Program program_;
    Model model_;
    uint64_t budget_;
    Poll poll_;
    Survey survey_;
    bool in_lockstep_ = true;
    std::vector<uint8_t> levels_, mixed_levels_;
};

}  // namespace ga144
