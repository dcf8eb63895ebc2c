// The LPSP, edge by edge. machine.py states the timing that this follows.
//
// Each clock sleeps until something gives it work, so a region that no command uses never ticks.

#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <random>
#include <vector>

#include "isa.hpp"

namespace lpsp {

using Time = int64_t;  // picoseconds
constexpr Time kNever = std::numeric_limits<Time>::max();

struct RegionPlan {
    Time period;
    std::vector<int> units;
};

struct Machine {
    std::vector<RegionPlan> regions;
    Time issue_period, global_period;
    int nesting, local_results, local_cycles, global_results, crossing_cycles;
    int entries, memory_words, sbox_entries;
};

enum class Arbitration { kFixed, kRandom, kHostile };

struct Firing {
    Time start, end;
    uint32_t unit, tag, address, value;
};

enum class Model { kNone, kWeight, kDistance };

// A firing or a delivery, and the bits that it moved. Each command's firing is followed by its
// deliveries, and commands are in the order of issue, which no arbitration changes.
struct Steps {
    std::vector<uint8_t> levels;
    std::vector<Time> times;
    std::vector<uint32_t> commands;  // their addresses
};

struct Report {
    Time time = 0;
    uint64_t commands = 0, deliveries = 0, crossings = 0;
    std::array<uint64_t, kUnits> firings{};
    std::array<Time, kUnits> busy{};
    std::vector<Firing> timeline;
};

// Thrown by `run`. Commands are named by their addresses in the store.
struct Fault {
    enum Kind { kStuck, kOvertook, kAddress } kind;
    int command = -1;  // kStuck: the one that cannot be issued, if any
    Destination slot{};
    int overtaken = -1;
};

// What a stuck run left behind.
struct Remains {
    std::vector<int> waiting;
    std::vector<std::pair<int, Destination>> held, stored;  // results in FUs, and in slots
    std::vector<Destination> promised;  // slots that an issued command has yet to send to
};

class Processor {
  public:
    Processor(Machine machine, std::string_view store, uint64_t seed);

    // `poll` is called now and then, and may throw to end the run.
    Report run(uint32_t start, Arbitration arbitration, size_t timeline_limit,
               const std::function<void()>& poll);
    Remains remains() const;

    // From now on runs add to `steps`, and `restart` brings back the memories as they are.
    void meter(Model model);
    void restart(uint64_t seed);

    Steps steps;

    std::vector<uint32_t> memory;
    std::vector<uint8_t> sbox;

  private:
    struct Clock {
        Time period, due = kNever;
        void wake(Time time) {
            if (time < due) due = (time + period - 1) / period * period;
        }
    };

    // FUs are numbered region by region, so that a region is a run of bits in a mask.
    struct Network {
        Clock clock;
        int first, end;
        int results, cycles;
        int priority = 0;
        uint32_t requests = 0;    // the FUs that hold a delivery for this network
        uint32_t candidates = 0;  // a region's FUs that have a command with all its operands
    };

    struct Entry {
        int command = -1;
        uint8_t needs = 0, full = 0;
        uint64_t age = 0;
        size_t step = 0;
        Time ready = 0;
        std::array<uint32_t, 2> tickets{};
        std::array<uint32_t, kSlots> operands{};
        std::array<Time, kSlots> arrivals{};
        // Each sender draws a ticket as it is issued, which shows whether it is served in turn.
        std::array<uint32_t, kSlots> drawn{}, served{};
        std::array<int, kSlots> senders{};
    };

    struct Unit {
        Op op;
        Network* region;
        uint64_t complete = 0;  // the entries that have a command and all its operands
        Time done = 0;
        int command = -1;
        size_t step = 0;
        uint32_t value = 0;
        uint8_t local = 0, crossing = 0;  // the destinations that have yet to take `value`
        std::array<uint32_t, 2> tickets{};
        std::array<Entry, kMaxEntries> entries;
    };

    struct Frame {
        uint32_t resume, turns;
    };

    Unit& unit_for(int op) { return units_[position_[op]]; }
    void reset(uint32_t start);
    void follow_control();
    void issue(Time now);
    void offer(Unit& unit, int tag);
    void deliver(Network& network, Time now);
    bool deliver_from(int position, Network& network, Time now);
    int overtaken_at(Destination slot) const;
    void step(Network& region, Time now);
    void fire(int position, Time now);
    uint32_t execute(const Word& word, const Unit& unit, std::array<uint32_t, kSlots> operands,
                     Time now);
    Time hindrance(Time period);
    void count(size_t step, uint32_t old, uint32_t word, Time time);

    Machine machine_;
    std::vector<Word> store_;
    std::mt19937_64 random_;
    uint32_t polynomial_;

    std::vector<Network> regions_;
    Network global_;
    std::vector<Unit> units_;
    std::array<int, kUnits> position_;

    Clock issue_clock_;
    std::optional<uint32_t> next_;  // the command to issue
    std::vector<Frame> frames_;
    const Entry* stalled_on_ = nullptr;

    Model model_ = Model::kNone;
    Time earlier_runs_ = 0;  // how long they took, since `restart`
    std::vector<uint32_t> first_memory_;

    bool hostile_ = false;
    size_t timeline_limit_ = 0;
    Time horizon_ = 0;  // the latest time at which anything is known to happen
    Report report_;
};

}  // namespace lpsp
