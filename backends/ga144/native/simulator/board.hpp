// The whole chip from its reset state, with a serial line on the pins of node 708.
//
// Unlike the simulator of images, it has no hosts and never ends: it runs until every node is
// asleep, and goes on when more bytes come. Its nodes read several ports at once, so accesses are
// always posted in order of time. A node that does something wrong hangs, and the others go on.
#pragma once

#include <bitset>
#include <queue>
#include <string>
#include <utility>
#include <vector>

#include "rom.hpp"

namespace ga144 {

enum class Happening { Sleep, Wake, Transfer, IoWrite, Step, Unsettled, Undefined };

struct Event {
    Picoseconds time;
    Happening what;
    int node;
    // For a transfer, the reader and the word. For an io write, the word. For a step, the address
    // and the instruction, then T, S, R, A and B. For the last two, the address.
    std::vector<uint32_t> values;
};

class Board {
  public:
    Board(int baud, uint64_t seed);

    // Puts a program into a node as if it had been booted. Only before the first `run`.
    // Such programs are people's own, and often rely on what a chip lets pass. So from then on two
    // mistakes are events, watched or not, and no faults: a sum whose operands have not settled,
    // once for each address, and a node that comes to undefined RAM, where it stops.
    void load(const NodeImage& image, std::optional<uint32_t> io);

    // Records what all nodes do at their ports, and each instruction word that `stepped` run.
    void watch(const std::vector<Site>& stepped);

    void send(const std::string& bytes);

    // Runs for about `work` instructions, and no further than `until`. Says if there is more to do.
    bool run(uint64_t work, Picoseconds until);

    Picoseconds time() const { return now_; }
    bool is_asleep() const { return agenda_.empty(); }

    // Each of these three gives what has gathered since it was last called.
    std::string take_received() { return std::exchange(received_, {}); }
    std::vector<std::string> take_faults() { return std::exchange(faults_, {}); }
    std::vector<Event> take_events() { return std::exchange(events_, {}); }

  private:
    enum class State { Running, Arrived, Posted, Starved, Hung };

    struct Station {
        Core<Silicon> core;
        Rom rom;
        State state = State::Running;
        uint32_t io = 0x15555;  // as last written
        bool stepped = false;
        std::vector<uint32_t> noise;  // what the end of the RAM held, past the loaded words
        std::bitset<kAddressMask + 1> unsettled_at;
    };

    void start(const NodeImage& image, std::optional<uint32_t> io);
    void advance(Site site);
    State execute(Site site);
    std::optional<Stop> run_leniently(Site site, int64_t words);
    void post(Site site);
    void resume(Site site, Picoseconds start);
    void access_io_register(Site site);
    bool is_posted(Site site, Port port, bool write) const;
    bool waits_for_pin() const;
    Picoseconds pin_wakes_at(Picoseconds time) const;
    void set_alarm();
    void ring_alarm();
    void note(Picoseconds time, Happening what, Site site,
              std::initializer_list<uint32_t> values = {});

    using Entry = std::pair<Picoseconds, Site>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> agenda_;
    Silicon domain_;
    std::vector<Station> stations_{kSites};
    Line inbound_, outbound_;
    Picoseconds now_ = 0;
    uint64_t work_ = 0;
    bool watched_ = false;
    std::string received_;
    std::vector<std::string> faults_;
    std::vector<Event> events_;
};

}  // namespace ga144
