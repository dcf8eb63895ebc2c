#include "meter.hpp"

namespace ga144 {

void Meter::reset() {
    lanes_.assign(kSites, {});
    listed_ = 0;
    if (!survey_) return;
    for (Site site = 0; site < kSites; ++site) {
        lanes_[site].step = survey_->starts[site];
        lanes_[site].end = survey_->starts[site + 1];
    }
    // A step that this run passes over moves nothing, at the time that it had in the survey.
    std::fill_n(levels_, survey_->times.size(), 0);
    std::ranges::copy(survey_->times, times_);
}

void Meter::list(Picoseconds awake, Picoseconds time) {
    if (++listed_ > most_) throw TooManySteps{};
    lane_->listed.instructions.push_back(lane_->running);
    lane_->listed.awake.push_back(awake);
    lane_->listed.times.push_back(time);
}

Survey Meter::survey() const {
    Survey all;
    const auto append = [](auto& to, const auto& more) {
        to.insert(to.end(), more.begin(), more.end());
    };
    for (Site site = 0; site < kSites; ++site) {
        const Survey& own = lanes_[site].listed;
        append(all.instructions, own.instructions);
        append(all.awake, own.awake);
        append(all.times, own.times);
        all.starts[site + 1] = all.times.size();
    }
    return all;
}

}  // namespace ga144
