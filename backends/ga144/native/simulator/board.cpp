#include "board.hpp"

#include <algorithm>

namespace ga144 {
namespace {

constexpr int64_t kSliceWords = 1024;
constexpr Site kAlarm = kSites;  // on the agenda, the moment when the pin of 708 may wake it
constexpr uint32_t kWakeOnLow = 1 << 11;
constexpr uint32_t kDriveHigh = 3;  // in a pin's two bits of io

}  // namespace

Board::Board(int baud, uint64_t seed) : domain_(seed), inbound_(baud), outbound_(baud) {
    for (Site site = 0; site < kSites; ++site) {
        start({site, {}, reset_address(site), std::nullopt, std::nullopt, {}, {}}, std::nullopt);
        agenda_.emplace(0, site);
    }
}

void Board::load(const NodeImage& image, std::optional<uint32_t> io) {
    domain_.allows_unsettled = true;
    start(image, io);
}

void Board::start(const NodeImage& image, std::optional<uint32_t> io) {
    Station& station = stations_[image.site];
    station.core.load(domain_, image);
    station.noise.assign(station.core.ram.begin() + image.ram.size(), station.core.ram.end());
    station.core.b = image.b.value_or(kIoRegister);
    station.io = io.value_or(station.io);
    if (image.site == kSerialSite) outbound_.drive(0, (station.io & 3) == kDriveHigh);
}

void Board::watch(const std::vector<Site>& stepped) {
    watched_ = true;
    for (Site site : stepped) stations_[site].stepped = true;
}

void Board::send(const std::string& bytes) {
    Station& serial = stations_[kSerialSite];
    // A routine that starved starts again from its beginning, and needs those levels again.
    inbound_.forget_before(serial.state == State::Starved ? serial.core.time : now_);
    const Picoseconds start = std::max({now_, serial.core.time, outbound_.free_at()});
    for (char byte : bytes) inbound_.send(start, static_cast<uint8_t>(byte));
    if (serial.state == State::Starved) {
        serial.state = State::Running;
        agenda_.emplace(now_, kSerialSite);
    }
    set_alarm();
}

bool Board::run(uint64_t work, Picoseconds until) {
    const auto is_due = [&] { return !agenda_.empty() && agenda_.top().first <= until; };
    for (work_ = 0; work_ < work && is_due(); ++work_) {
        const auto [time, site] = agenda_.top();
        agenda_.pop();
        now_ = std::max(now_, time);
        if (site == kAlarm) {
            ring_alarm();
        } else {
            advance(site);
        }
    }
    // Once every node is asleep, the pin keeps its level for as long as the UART needs.
    const Picoseconds known = is_due() ? now_ : until;
    while (const auto byte = outbound_.receive(known)) received_ += static_cast<char>(*byte);
    return is_due();
}

void Board::advance(Site site) {
    Station& station = stations_[site];
    if (station.state == State::Hung) return;
    try {
        if (station.state == State::Running) {
            station.state = execute(site);
            if (station.state != State::Starved) agenda_.emplace(station.core.time, site);
        } else if (station.core.access.ports) {
            post(site);
        } else {
            access_io_register(site);
        }
    } catch (const Fault& fault) {
        station.state = State::Hung;
        note(station.core.time, Happening::Sleep, site);
        faults_.push_back("node " + name_of(site) + " " + station.core.place() + " " +
                          fault.what());
    }
}

Board::State Board::execute(Site site) {
    Station& station = stations_[site];
    Core<Silicon>& core = station.core;
    if (station.rom.is_running()) {
        const Rom::Progress progress = station.rom.advance(site, core, domain_, inbound_);
        if (progress == Rom::Progress::Starved) return State::Starved;
        return progress == Rom::Progress::Access ? State::Arrived : State::Running;
    }
    if (const auto word = core.word_about_to_run(); word && station.stepped) {
        note(core.time, Happening::Step, site,
             {core.origin(), *word, core.t, core.s, core.r, core.a, core.b});
    }
    const uint64_t before = core.instructions;
    const int64_t words = station.stepped ? 1 : kSliceWords;
    const std::optional<Stop> stop =
        domain_.allows_unsettled ? run_leniently(site, words) : core.run(domain_, words);
    work_ += core.instructions - before;
    if (!stop) return State::Hung;
    if (stop != Stop::Access) return State::Running;
    if (!core.is_in_rom()) return State::Arrived;
    station.rom.enter();
    return State::Running;
}

// A word at a time, so as to know each one's address. Gives nothing if the node has to stop.
std::optional<Stop> Board::run_leniently(Site site, int64_t words) {
    Station& station = stations_[site];
    Core<Silicon>& core = station.core;
    for (; words > 0; --words) {
        const uint32_t address = core.origin();
        const size_t cell = address & kRamMask, loaded = kRamWords - station.noise.size();
        if (address < kRomBit && cell >= loaded &&
            core.word_about_to_run() == station.noise[cell - loaded]) {
            note(core.time, Happening::Sleep, site);
            events_.push_back({core.time, Happening::Undefined, number_of(site), {address}});
            return std::nullopt;
        }
        domain_.was_unsettled = false;
        const Stop stop = core.run(domain_, 1);
        if (domain_.was_unsettled && !station.unsettled_at[address]) {
            station.unsettled_at.set(address);
            events_.push_back({core.time, Happening::Unsettled, number_of(site), {address}});
        }
        if (stop != Stop::Paused) return stop;
    }
    return Stop::Paused;
}

bool Board::is_posted(Site site, Port port, bool write) const {
    if (site == kNowhere) return false;
    const Station& station = stations_[site];
    return station.state == State::Posted && station.core.access.write == write &&
           (station.core.access.ports & only(port));
}

void Board::post(Site site) {
    Station& station = stations_[site];
    const Access access = station.core.access;
    std::array<Site, kPorts.size()> partners;
    size_t count = 0;
    for (Port port : kPorts) {
        const Site other = access.ports & only(port) ? beyond(site, port) : kNowhere;
        if (is_posted(other, port, !access.write)) partners[count++] = other;
    }
    if (count > 1 && !access.write) {
        throw Fault("reads several ports while both " + name_of(partners[0]) + " and " +
                    name_of(partners[1]) + " are writing");
    }
    if (count == 0) {
        station.state = State::Posted;
        note(station.core.time, Happening::Sleep, site);
        if (site == kSerialSite) set_alarm();
        return;
    }
    const Picoseconds start = station.core.time;
    resume(site, start);
    for (size_t i = 0; i < count; ++i) {
        const Site writer = access.write ? site : partners[i];
        const Site reader = access.write ? partners[i] : site;
        const uint32_t word = stations_[writer].core.outgoing;
        resume(partners[i], start);
        stations_[reader].core.receive(domain_, word);
        note(start + kPortTime, Happening::Transfer, writer,
             {static_cast<uint32_t>(number_of(reader)), word});
    }
}

void Board::resume(Site site, Picoseconds start) {
    Station& station = stations_[site];
    if (station.state == State::Posted) note(start, Happening::Wake, site);
    station.state = State::Running;
    station.core.time = start + kPortTime;
    agenda_.emplace(station.core.time, site);
}

void Board::access_io_register(Site site) {
    Station& station = stations_[site];
    Core<Silicon>& core = station.core;
    if (core.access.write) {
        station.io = core.outgoing;
        note(core.time, Happening::IoWrite, site, {station.io});
        if (site == kSerialSite) outbound_.drive(core.time, (station.io & 3) == kDriveHigh);
    } else {
        // Nothing is wired to the other nodes' pins, so they read what the node itself drives.
        const bool high =
            site == kSerialSite ? inbound_.is_high(core.time) : station.io >> 16 == kDriveHigh;
        uint32_t status = domain_.undefined(kSignBit - 1) | (high ? kSignBit : 0);
        for (Port port : kPorts) {
            const Site other = beyond(site, port);
            if (other == kNowhere) continue;
            const uint32_t pair =
                !is_posted(other, port, false) << 1 | is_posted(other, port, true);
            const int shift = 9 + 2 * port;
            status = (status & ~(3u << shift)) | pair << shift;
        }
        core.receive(domain_, status);
    }
    station.state = State::Running;
    agenda_.emplace(core.time, site);
}

bool Board::waits_for_pin() const { return is_posted(kSerialSite, kUp, false); }

Picoseconds Board::pin_wakes_at(Picoseconds time) const {
    return inbound_.reaches(!(stations_[kSerialSite].io & kWakeOnLow), time);
}

void Board::set_alarm() {
    if (!waits_for_pin()) return;
    if (const Picoseconds time = pin_wakes_at(now_); time != kNever) agenda_.emplace(time, kAlarm);
}

void Board::ring_alarm() {
    // A neighbour may have come first.
    if (!waits_for_pin() || pin_wakes_at(now_) != now_) return;
    resume(kSerialSite, now_);
    stations_[kSerialSite].core.receive(domain_, domain_.undefined(kWordMask));
}

void Board::note(Picoseconds time, Happening what, Site site,
                 std::initializer_list<uint32_t> values) {
    if (watched_) events_.push_back({time, what, number_of(site), values});
}

}  // namespace ga144
