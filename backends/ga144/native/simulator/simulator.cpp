// The model always advances the node whose clock is earliest. That order is costly, and almost
// never matters. Between accesses a node affects no other, so it may run ahead. And a node that
// names a single port meets the same partner at the same time whichever of them is run first.
//
// Only a multiport access or a read of the io register can see who came first. So a run takes
// nodes in any order, and if it meets one of those it starts again, with every access posted in
// order of time.

#include "simulator.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <queue>

#include "links.hpp"

namespace ga144 {
namespace {

constexpr int64_t kSliceWords = 4096;
constexpr uint64_t kPollInstructions = 1 << 21;
constexpr size_t kTraceLimit = 1 << 22;
// A node that spins alone is the usual runaway, and is caught at this fraction of the budget.
constexpr uint64_t kLoneShare = 16;

constexpr Picoseconds kForever = std::numeric_limits<Picoseconds>::max();

struct NeedsTimeOrder {};

// The stations that can move: first in, first out, or else earliest first.
class Agenda {
  public:
    explicit Agenda(bool in_time_order) : in_time_order_(in_time_order) {}

    bool in_time_order() const { return in_time_order_; }
    bool empty() const { return head_ == tail_ && heap_.empty(); }

    void add(Site site, Picoseconds time) {
        if (in_time_order_) {
            heap_.emplace(time, site);
        } else {
            queue_[tail_++] = site;
        }
    }

    Site take() {
        if (!in_time_order_) return queue_[head_++];
        const Site site = heap_.top().second;
        heap_.pop();
        return site;
    }

  private:
    using Entry = std::pair<Picoseconds, Site>;
    bool in_time_order_;
    std::array<Site, 256> queue_{};  // a station is listed at most once, and the indices wrap
    uint8_t head_ = 0, tail_ = 0;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap_;
};

// How far a host has come through the job.
struct Script {
    const HostImage* image;
    const std::vector<uint32_t>* feed;
    HostRecord* record;
    size_t phase = 0, step = 0, fed = 0;
};

enum class State { Running, Arrived, Posted, Resting };

// A node or a host. A host runs no code, and uses only the clock and the access of its core.
template <class Domain>
struct BasicStation {
    bool present = false;
    State state = State::Resting;
    Script* script = nullptr;
    Picoseconds slept = 0;
    uint64_t instructions_at_last_transfer = 0;
    Core<Domain> core;
};

template <class Domain>
class Chip {
    using Station = BasicStation<Domain>;
    using Word = typename Domain::Word;
    static constexpr bool kMetered = requires(Domain domain) { domain.meter; };

  public:
    Chip(const Program& program, const Job& job, const Poll& poll, const Domain& domain,
         bool in_time_order)
        : job_(job), poll_(poll), links_(program), domain_(domain), agenda_(in_time_order) {
        if constexpr (kMetered) domain_.meter->reset();
        for (const NodeImage& node : program.nodes) {
            stations_[node.site].present = true;
            stations_[node.site].core.load(domain_, node);
            wake(node.site);
        }
        for (const Window& window : job.windows) profilers_.emplace_back(window);
        outcome_.hosts.resize(program.hosts.size());
        scripts_.reserve(program.hosts.size());
        for (size_t i = 0; i < program.hosts.size(); ++i) {
            const HostImage& host = program.hosts[i];
            outcome_.hosts[i].phases.assign(job.phases.size(), {-1, -1});
            scripts_.push_back({&host, &job.feeds.at(i), &outcome_.hosts[i]});
            stations_[host.site].present = true;
            stations_[host.site].script = &scripts_.back();
            wake(host.site);
        }
    }

    Outcome run() && {
        try {
            run_phases();
        } catch (const Fault& fault) {
            outcome_.fault = fault.what();
        }
        for (Site site = 0; site < kSites; ++site) {
            if (stations_[site].present) outcome_.awake.emplace_back(number_of(site), awake(site));
        }
        std::ranges::sort(outcome_.trace);
        for (Site site = 0; site < kSites; ++site) {
            if (stations_[site].present) note_sleep(site, kForever, kNowhere);
        }
        for (Profiler& profiler : profilers_) {
            outcome_.profiles.push_back(std::move(profiler).finish());
        }
        return std::move(outcome_);
    }

    // Goes on with the phases and feeds that the job has been given since the last call.
    Outcome run_on() {
        for (size_t i = 0; i < scripts_.size(); ++i) scripts_[i].feed = &job_.feeds.at(i);
        try {
            if (agenda_.in_time_order() || !ran_in_any_order()) run_from_first_phase();
        } catch (const Fault& fault) {
            outcome_.fault = fault.what();
        }
        return outcome_;
    }

  private:
    void run_phases() {
        do {
            while (!agenda_.empty()) advance(agenda_.take());
        } while (open_next_phase());
    }

    // If time order turns out to matter, puts the chip back as it was, to keep that order for good.
    bool ran_in_any_order() {
        std::vector<Station> stations = stations_;
        const Domain domain = domain_;
        try {
            run_from_first_phase();
            return true;
        } catch (const NeedsTimeOrder&) {
            stations_ = std::move(stations);
            domain_ = domain;
            agenda_ = Agenda(true);
            for (Site site = 0; site < kSites; ++site) {
                if (stations_[site].state == State::Running) wake(site);
            }
            return false;
        }
    }

    void run_from_first_phase() {
        outcome_.awake_when_idle.clear();
        instructions_at_last_host_word_ = outcome_.instructions;
        Picoseconds now = 0;
        for (const Station& station : stations_) now = std::max(now, station.core.time);
        for (Script& script : scripts_) {
            script.phase = script.step = script.fed = 0;
            script.record->received.clear();
            script.record->phases.assign(job_.phases.size(), {-1, -1});
        }
        // The hosts have finished, or else a node was stopped as it polled the io register.
        for (Site site = 0; site < kSites; ++site) {
            Station& station = stations_[site];
            if (!station.present || station.state != State::Resting) continue;
            station.slept += now - station.core.time;
            station.core.time = now;
            station.state = station.script ? State::Running : State::Arrived;
            agenda_.add(site, now);
        }
        run_phases();
    }

    Picoseconds awake(Site site) const { return stations_[site].core.time - stations_[site].slept; }

    std::string who(Site site) const {
        const Station& station = stations_[site];
        if (station.script) return "host " + name_of(site);
        return "node " + name_of(site) + " " + station.core.place();
    }

    void wake(Site site) {
        stations_[site].state = State::Running;
        agenda_.add(site, stations_[site].core.time);
    }

    void advance(Site site) {
        Station& station = stations_[site];
        try {
            if (station.state == State::Running) {
                if constexpr (kMetered) domain_.meter->attend(site, station.core);
                station.state = station.script ? run_host(station) : run_node(station);
                if (station.state == State::Resting) return;
                if (station.state == State::Running || agenda_.in_time_order()) {
                    agenda_.add(site, station.core.time);
                    return;
                }
            }
            if (station.core.access.ports) {
                post(site);
            } else {
                access_io_register(site);
            }
        } catch (const Fault& fault) {
            throw Fault(who(site) + " " + fault.what());
        }
    }

    State run_node(Station& station) {
        const uint64_t before = station.core.instructions;
        const Stop stop = station.core.run(domain_, kSliceWords);
        outcome_.instructions += station.core.instructions - before;
        if (outcome_.instructions >= next_poll_) {
            next_poll_ += kPollInstructions;
            poll_();
        }
        const uint64_t alone = station.core.instructions - station.instructions_at_last_transfer;
        if (alone > job_.budget / kLoneShare) {
            throw Fault("ran away: " + std::to_string(alone) +
                        " instructions with no word to or from a neighbour");
        }
        if (outcome_.instructions - instructions_at_last_host_word_ > job_.budget) {
            throw Fault("ran away: the chip ran over " + std::to_string(job_.budget) +
                        " instructions with no word to or from a host");
        }
        return stop == Stop::Access ? State::Arrived : State::Running;
    }

    State run_host(Station& station) {
        Script& script = *station.script;
        for (; script.phase < job_.phases.size(); ++script.phase, script.step = 0) {
            const Phase phase = job_.phases[script.phase];
            if (phase.waits_for_idle && script.phase >= open_phases_) break;
            const std::vector<Transfer>& transfers = transfers_of(*script.image, phase);
            if (script.step == transfers.size()) continue;
            const Transfer& transfer = transfers[script.step++];
            station.core.access = {only(transfer.port), transfer.inbound};
            if (!transfer.inbound) return State::Arrived;
            for (uint32_t& word : numbers_in(station.core.outgoing)) {
                word = transfer.constant ? *transfer.constant
                                         : script.feed->at(script.fed++) & kWordMask;
            }
            return State::Arrived;
        }
        return State::Resting;
    }

    bool is_posted(Site site, Port port, bool write) const {
        if (site == kNowhere) return false;
        const Station& station = stations_[site];
        return station.state == State::Posted && station.core.access.write == write &&
               (station.core.access.ports & only(port));
    }

    void post(Site site) {
        Station& station = stations_[site];
        const Access access = station.core.access;
        links_.check(site, access);
        if (!is_single(access.ports) && !agenda_.in_time_order()) throw NeedsTimeOrder{};

        std::array<Site, kPorts.size()> partners;
        size_t count = 0;
        Picoseconds start = station.core.time;
        for (PortSet rest = access.ports; rest; rest &= rest - 1) {
            const Port port = static_cast<Port>(std::countr_zero(rest));
            const Site other = links_.partner(site, port);
            if (!is_posted(other, port, !access.write)) continue;
            partners[count++] = other;
            start = std::max(start, stations_[other].core.time);
        }
        if (count == 0) {
            station.state = State::Posted;
            return;
        }
        if (count > 1 && !access.write) {
            throw Fault("reads several ports while both " + name_of(partners[0]) + " and " +
                        name_of(partners[1]) + " are writing");
        }
        if (observed_) [[unlikely]] {
            observe(site, {partners.data(), count}, start);
        }
        resume(site, start);
        for (size_t i = 0; i < count; ++i) {
            resume(partners[i], start);
            if (access.write) {
                deliver(site, partners[i]);
            } else {
                deliver(partners[i], site);
            }
        }
    }

    void resume(Site site, Picoseconds start) {
        Station& station = stations_[site];
        station.slept += start - station.core.time;
        station.core.time = start + kPortTime;
        station.instructions_at_last_transfer = station.core.instructions;
        if (station.script) {
            Interval& interval = station.script->record->phases[station.script->phase];
            if (interval.first < 0) interval.first = start;
            interval.second = station.core.time;
            instructions_at_last_host_word_ = outcome_.instructions;
        }
        wake(site);
    }

    void deliver(Site source, Site target) {
        Word& word = stations_[source].core.outgoing;
        Station& reader = stations_[target];
        if (reader.script) {
            for (uint32_t each : numbers_in(word)) reader.script->record->received.push_back(each);
        } else {
            reader.core.receive(domain_, word);
        }
    }

    // Called before anyone resumes, while each clock still says when its station arrived.
    [[gnu::noinline]] void observe(Site site, std::span<const Site> partners, Picoseconds start) {
        const bool writes = stations_[site].core.access.write;
        const Site writer = writes ? site : partners.front();
        const std::span<const Site> readers = writes ? partners : std::span(&site, 1);
        Site latest = writer;
        bool with_host = stations_[writer].script;
        note_sleep(writer, start, readers.front());
        for (Site reader : readers) {
            record(writer, reader, start, start + kPortTime);
            note_sleep(reader, start, writer);
            if (stations_[reader].core.time > stations_[latest].core.time) latest = reader;
            with_host |= stations_[reader].script != nullptr;
        }
        for (Profiler& profiler : profilers_) {
            profiler.transfer(writer, readers, latest, start, with_host);
        }
    }

    void note_sleep(Site site, Picoseconds until, Site partner) {
        const Station& station = stations_[site];
        const uint32_t origin = station.core.origin();
        const bool in_ram = !station.script && origin < kRomBit;
        const Wait wait{partner == kNowhere ? -1 : number_of(partner), station.core.access.write,
                        in_ram ? static_cast<int>(origin & kRamMask) : -1};
        for (Profiler& profiler : profilers_) profiler.sleep(site, station.core.time, until, wait);
    }

    void record(Site source, Site target, Picoseconds start, Picoseconds end) {
        if (!job_.trace || outcome_.trace.size() == kTraceLimit) return;
        Core<Domain>& core = stations_[source].core;
        outcome_.trace.push_back({end, number_of(source), number_of(target),
                                  numbers_in(core.outgoing)[0], start - core.time,
                                  start - stations_[target].core.time});
    }

    void access_io_register(Site site) {
        Station& station = stations_[site];
        if (station.core.access.write) {
            record(site, site, station.core.time, station.core.time);
        } else if (!agenda_.in_time_order()) {
            throw NeedsTimeOrder{};
        } else if (hosts_are_done()) {
            // A node that polls for more work never falls asleep, and must not hold up the end.
            station.state = State::Resting;
            return;
        } else {
            station.core.receive(domain_, io_status(site));
        }
        wake(site);
    }

    Word io_status(Site site) {
        Word status = domain_.undefined(kWordMask);
        for (Port port : kPorts) {
            if (beyond(site, port) == kNowhere) continue;
            const Site other = links_.partner(site, port);
            // A node outside the image is as reset left it, reading all its ports.
            const bool reading = other == kNowhere || is_posted(other, port, false);
            const uint32_t pair = (reading ? 0 : 2) | (is_posted(other, port, true) ? 1 : 0);
            const int shift = 9 + 2 * port;
            status = (status & ~(3u << shift)) | pair << shift;
        }
        return status;
    }

    bool hosts_are_done() const {
        return std::ranges::all_of(
            scripts_, [&](const Script& script) { return script.phase == job_.phases.size(); });
    }

    // With every node asleep: lets the hosts go on, if that is what they were waiting for.
    bool open_next_phase() {
        check_for_deadlock();
        if (hosts_are_done()) return false;
        Picoseconds now = 0, total_awake = 0;
        for (Site site = 0; site < kSites; ++site) {
            now = std::max(now, stations_[site].core.time);
            total_awake += awake(site);
        }
        outcome_.awake_when_idle.push_back(total_awake);
        open_phases_ = scripts_.front().phase + 1;
        for (const Script& script : scripts_) {
            Station& host = stations_[script.image->site];
            note_sleep(script.image->site, now, kNowhere);
            host.slept += now - host.core.time;
            host.core.time = now;
            wake(script.image->site);
        }
        return true;
    }

    void check_for_deadlock() const {
        std::vector<Site> stuck;
        for (const Script& script : scripts_) {
            const Site site = script.image->site;
            if (stations_[site].state == State::Posted) stuck.push_back(site);
        }
        if (stuck.empty()) return;
        Waiters waiters;
        for (Site site = 0; site < kSites; ++site) {
            const Station& station = stations_[site];
            if (!station.present) continue;
            waiters[site] = Waiter{who(site), std::nullopt};
            if (station.state == State::Posted) waiters[site]->access = station.core.access;
        }
        throw Fault(explain_deadlock(waiters, stuck));
    }

    const Job& job_;
    const Poll& poll_;
    Links links_;
    Domain domain_;
    Agenda agenda_;
    std::vector<Station> stations_{kSites};
    std::vector<Script> scripts_;
    std::vector<Profiler> profilers_;
    const bool observed_ = job_.trace || !job_.windows.empty();
    Outcome outcome_;
    size_t open_phases_ = 0;
    uint64_t instructions_at_last_host_word_ = 0;
    uint64_t next_poll_ = kPollInstructions;
};

template <class Domain>
Outcome run_chip(const Program& program, const Job& job, const Poll& poll, const Domain& domain) {
    try {
        return Chip<Domain>(program, job, poll, domain, job.in_time_order).run();
    } catch (const NeedsTimeOrder&) {
        return Chip<Domain>(program, job, poll, domain, true).run();
    }
}

}  // namespace

Outcome simulate(const Program& program, const Job& job, const Poll& poll) {
    return run_chip(program, job, poll, Concrete(job.seed));
}

struct OpenChip::Parts {
    Program program;
    Job job;
    Poll poll;
    Chip<Concrete> chip{program, job, poll, Concrete(job.seed), false};
};

OpenChip::OpenChip(Program program, uint64_t seed, uint64_t budget, Poll poll) {
    Job job{{}, {}, seed, budget, false, false, {}};
    job.feeds.resize(program.hosts.size());
    parts_.reset(new Parts{std::move(program), std::move(job), std::move(poll)});
}

OpenChip::~OpenChip() = default;

Outcome OpenChip::run(std::vector<Phase> phases, std::vector<std::vector<uint32_t>> feeds) {
    parts_->job.phases = std::move(phases);
    parts_->job.feeds = std::move(feeds);
    return parts_->chip.run_on();
}

Outcome simulate(const Program& program, const Job& job, const Poll& poll, Meter<uint32_t>& meter) {
    return run_chip(program, job, poll, Metered<Concrete>{Concrete(job.seed), &meter});
}

Outcome simulate(const Program& program, const Job& job, const Poll& poll, Meter<Words>& meter,
                 std::span<const uint64_t, Words::kRuns> seeds) {
    return run_chip(program, job, poll, Metered<Lockstep>{Lockstep(seeds), &meter});
}

}  // namespace ga144
