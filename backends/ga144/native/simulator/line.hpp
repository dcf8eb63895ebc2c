// One wire of a serial link, as levels in time: 8N1, low when idle, and low for a one.
#pragma once

#include <deque>
#include <limits>
#include <optional>

#include "isa.hpp"

namespace ga144 {

constexpr Picoseconds kNever = std::numeric_limits<Picoseconds>::max();

class Line {
  public:
    explicit Line(int baud) : bit_(1'000'000'000'000 / baud) {}

    // Changes must come in order of time.
    void drive(Picoseconds time, bool high);

    // Sends a byte at `time`, or straight after the one before if that is still on the wire.
    void send(Picoseconds time, uint8_t byte);

    // The next byte that a UART would have read by `time`. It forgets the levels of that byte.
    std::optional<uint8_t> receive(Picoseconds time);

    // The first moment from `time` on with that level, or kNever if none is known yet.
    Picoseconds reaches(bool high, Picoseconds time) const;

    bool is_high(Picoseconds time) const { return reaches(true, time) == time; }

    // When the last byte to be sent or received is over.
    Picoseconds free_at() const { return free_at_; }

    void forget_before(Picoseconds time);

  private:
    struct Pulse {
        Picoseconds rise, fall;
    };

    Picoseconds bit_;
    Picoseconds free_at_ = 0;
    std::deque<Pulse> pulses_;
};

}  // namespace ga144
