// Runs a program on the whole chip, with the timing model.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "isa.hpp"
#include "meter.hpp"
#include "profile.hpp"
#include "program.hpp"

namespace ga144 {

struct Job {
    std::vector<Phase> phases;
    std::vector<std::vector<uint32_t>> feeds;  // for each host, the data words that it sends
    uint64_t seed;
    uint64_t budget;  // instructions allowed between two transfers of a host
    bool trace;
    bool in_time_order;           // skip the attempt at running out of order
    std::vector<Window> windows;  // to profile
};

// From the start of a host's first transfer in a phase to the end of its last; -1 if it has none.
using Interval = std::pair<Picoseconds, Picoseconds>;

struct HostRecord {
    std::vector<uint32_t> received;
    std::vector<Interval> phases;
};

struct Write {
    Picoseconds time;
    int source, target;  // node numbers, equal for a write to the io register
    uint32_t value;
    Picoseconds source_waited, target_waited;
    auto operator<=>(const Write&) const = default;
};

struct Outcome {
    std::string fault;  // empty if the hosts finished
    std::vector<HostRecord> hosts;
    uint64_t instructions = 0;
    std::vector<std::pair<int, Picoseconds>> awake;  // by node number
    std::vector<Picoseconds> awake_when_idle;  // of all nodes, as each wait for an idle chip ends
    std::vector<Write> trace;
    std::vector<Profile> profiles;  // one for each window
};

Outcome simulate(const Program& program, const Job& job, const Poll& poll);

// A chip that stays switched on from one list of phases to the next.
class OpenChip {
  public:
    OpenChip(Program program, uint64_t seed, uint64_t budget, Poll poll);
    ~OpenChip();

    // Starts when the chip has fallen asleep. The outcome has only the fault and the hosts' records
    // of these phases. After a fault or an exception the chip must not be run again.
    Outcome run(std::vector<Phase> phases, std::vector<std::vector<uint32_t>> feeds);

  private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

// The run of `simulate`, in which `meter` sees every instruction.
Outcome simulate(const Program& program, const Job& job, const Poll& poll, Meter<uint32_t>& meter);

// A run for each seed, or else `OutOfStep`. Their words take turns in what a host sends and
// receives.
Outcome simulate(const Program& program, const Job& job, const Poll& poll, Meter<Words>& meter,
                 std::span<const uint64_t, Words::kRuns> seeds);

}  // namespace ga144
