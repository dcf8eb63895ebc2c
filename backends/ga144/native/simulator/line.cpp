#include "line.hpp"

#include <algorithm>

namespace ga144 {

void Line::drive(Picoseconds time, bool high) {
    const bool was_high = !pulses_.empty() && pulses_.back().fall == kNever;
    if (high && !was_high) pulses_.push_back({time, kNever});
    if (was_high && !high) pulses_.back().fall = time;
}

void Line::send(Picoseconds time, uint8_t byte) {
    const Picoseconds start = std::max(time, free_at_);
    drive(start, true);
    for (int bit = 0; bit < 8; ++bit) drive(start + (1 + bit) * bit_, !(byte >> bit & 1));
    drive(start + 9 * bit_, false);
    free_at_ = start + 10 * bit_;
}

std::optional<uint8_t> Line::receive(Picoseconds time) {
    // A start bit is a rising edge, so a pulse that outlasts its byte starts no other.
    const auto first =
        std::ranges::find_if(pulses_, [&](const Pulse& pulse) { return pulse.rise >= free_at_; });
    if (first == pulses_.end()) return std::nullopt;
    const auto middle = [&, start = first->rise](int bit) { return start + bit * bit_ + bit_ / 2; };
    if (middle(9) > time) return std::nullopt;
    uint8_t byte = 0;
    for (int bit = 0; bit < 8; ++bit) byte |= !is_high(middle(1 + bit)) << bit;
    free_at_ = middle(9);
    forget_before(free_at_);
    return byte;
}

Picoseconds Line::reaches(bool high, Picoseconds time) const {
    const auto pulse = std::ranges::upper_bound(pulses_, time, {}, &Pulse::fall);
    if (pulse == pulses_.end()) return high ? kNever : time;
    if (high) return std::max(pulse->rise, time);
    return pulse->rise > time ? time : pulse->fall;
}

void Line::forget_before(Picoseconds time) {
    while (!pulses_.empty() && pulses_.front().fall <= time) pulses_.pop_front();
}

}  // namespace ga144
