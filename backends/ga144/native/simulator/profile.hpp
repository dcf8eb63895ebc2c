// What a window of a run looked like: who was awake, what crossed each link, and the critical path.
//
// It is gathered as the run goes and holds no word of data. Its size does not depend on the length
// of the run: totals are exact, and the detail in time is coarsened until it fits.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "isa.hpp"
#include "program.hpp"

namespace ga144 {

struct Window {
    Picoseconds start, end;
};

// These bound a profile. A path is freed by recursion, so its
// bound is also one on the stack.
constexpr size_t kMostBursts = 16000;
constexpr int64_t kMostSteps = 4000;

// Why a station slept.
struct Wait {
    int partner = -1;  // a node number, or -1 if nobody came
    bool write = false;
    int address = -1;  // of the word that waited, or -1 if that is not in RAM
};

// A station is awake for `awake` of the time from `start` to `end`, after the wait `before`.
struct Burst {
    Picoseconds start, end, awake;
    Wait before;
};

// The critical path stays in one node from `start` to `end`, which takes in the transfer that ends
// the stay.
struct Step {
    int node;
    Picoseconds start, end;
};

using Link = std::pair<int, int>;  // the writer's number and the reader's

// Times are from the start of the window, and stations go by node number.
struct Profile {
    std::map<int, std::vector<Burst>> bursts;
    std::map<int, std::map<int, Picoseconds>> waits;  // by the address of the word that waited
    std::map<Link, uint64_t> traffic;
    Picoseconds grain = 0;                    // bursts that started closer than this were joined
    std::vector<Step> path;                   // a sample of it, if it has too many steps
    std::map<int, Picoseconds> path_running;  // the rest of the path's time is in transfers
    std::map<Link, uint64_t> path_traffic;
};

class Profiler {
  public:
    explicit Profiler(Window window);

    // The station was awake from the end of its last sleep until `from`.
    void sleep(Site site, Picoseconds from, Picoseconds until, Wait wait);

    // A transfer starts at `start`, when `latest`, which is the writer or a reader, arrives.
    void transfer(Site writer, std::span<const Site> readers, Site latest, Picoseconds start,
                  bool with_host);

    Profile finish() &&;

  private:
    using ByLink = std::array<std::array<uint32_t, kPorts.size()>, kSites>;

    struct Trace {
        Step step;
        int64_t count;  // of the steps up to this one
        std::shared_ptr<const Trace> earlier;
    };

    // The chain of work that a station last had to wait for. Whoever arrives last at a transfer
    // hands its trail to the others, so the critical path is known when the run ends.
    struct Trail {
        Picoseconds end = 0;
        std::shared_ptr<const Trace> last;
        std::array<Picoseconds, kSites> running{};
        ByLink traffic{};
    };

    struct Lane {
        Picoseconds woke = 0;
        Wait wait;
        std::vector<Burst> bursts;
        std::array<Picoseconds, kRamWords> waits{};
        Trail trail;
    };

    Picoseconds within(Picoseconds time) const;
    void append(std::vector<Burst>& bursts, const Burst& burst);
    void coarsen();
    int64_t steps_allowed(Picoseconds time) const;
    void extend(Trail& trail, Site site, Picoseconds start) const;

    Window window_;
    Picoseconds length_;
    Picoseconds grain_ = 0;
    size_t burst_count_ = 0;
    std::vector<Lane> lanes_{kSites};
    ByLink traffic_{};
    Trail critical_;
};

}  // namespace ga144
