#include "rom.hpp"

namespace ga144 {
namespace {

// Entry points, with the bit that selects ROM's mirror cleared.
constexpr uint32_t kMirrorBit = 0x40;
constexpr uint32_t kWarm = 0xA9, kCold = 0xAA, kSerExec = 0xAE, kSerCopy = 0xB3;
constexpr uint32_t kWait = 0xBB, kSync = 0xBE, kDelay = 0x88, kReceiveWord = 0x8B;
constexpr uint32_t kMultiplyFractions = 0xB0;

// Pulses are timed, and bits waited out, in turns of a loop of two words: a read of io, three
// ALU ops and two branches. A routine ends with one more read of io and a return.
constexpr Picoseconds kBranchTime = kTransferTime + kFetchTime.back();
constexpr Picoseconds kTurnTime = kIoTime + 3 * kAluTime + 2 * kBranchTime;
constexpr Picoseconds kEndingTime = kIoTime + kBranchTime;

// A loop of 17 multiply steps, and five words round it.
constexpr Picoseconds kMultiplyTime = 17 * (kAluTime + kUnextTime) + 5 * (kRamTime + kBranchTime);

constexpr int kOneWireNode = 200;

// Node 705 hears no neighbour while it looks for a flash to boot from.
constexpr Picoseconds kFlashProbeTime = 260'000'000;

// How deep receiving a word reaches into the stacks.
constexpr int kDataCells = 4, kReturnCells = 6;

constexpr PortSet kAllPorts = 0xF;
constexpr uint32_t address_of(PortSet ports) { return 0x155 ^ ports << 4; }

// A time on the line, which becomes kNever once it has waited for something that is not there.
struct Listener {
    const Line& line;
    Picoseconds time;

    bool starved() const { return time == kNever; }
    void wait_for(bool high) { time = starved() ? time : line.reaches(high, time); }
    void pass(Picoseconds duration) { time = starved() ? time : time + duration; }

    // Times a pulse of two bits, and gives the turns of one.
    uint32_t sync() {
        wait_for(true);
        const Picoseconds rise = time;
        wait_for(false);
        const Picoseconds turns = std::max<Picoseconds>((time - rise) / kTurnTime - 1, 0);
        return static_cast<uint32_t>(turns / 2) & kWordMask;
    }
};

// ( x -- d w ) Unless the line runs dry first.
bool receive_word(Core<Silicon>& core, Silicon& domain, const Line& line) {
    Listener listener{line, core.time};
    listener.sync();
    const uint32_t turns = listener.sync();
    const Picoseconds bit_time = (turns + 1) * kTurnTime;
    uint32_t word = 0;
    for (const int bits : {2, 8, 8}) {
        listener.wait_for(true);
        listener.pass(bit_time * 3 / 2);
        for (int bit = 0; bit < bits; ++bit) {
            word = word >> 1 | (line.is_high(listener.time) ? kSignBit : 0);
            listener.pass(bit_time);
        }
    }
    if (listener.starved()) return false;

    core.time = listener.time + kEndingTime;
    for (int i = 0; i < kDataCells; ++i) core.push(domain.undefined(kWordMask));
    for (int i = 0; i <= kDataCells; ++i) core.pop();
    for (int i = 0; i < kReturnCells; ++i) core.push_return(domain.undefined(kWordMask));
    for (int i = 0; i < kReturnCells; ++i) core.pop_return();
    core.push(turns);
    core.push(word);
    return true;
}

void push_io(Core<Silicon>& core, Silicon& domain, const Line& line) {
    core.push(domain.undefined(kSignBit - 1) | (line.is_high(core.time) ? kSignBit : 0));
}

bool boots_by_itself(Site site) {
    const int node = number_of(site);
    return node == 1 || node == kOneWireNode || node == 300 || node == 701 || node == 705 ||
           node == 708;
}

// The others have boot code or an SDRAM driver in that part of their ROM.
bool has_arithmetic(Site site) {
    const int node = number_of(site);
    return !boots_by_itself(site) && !(node >= 7 && node <= 9) && !(node >= 105 && node <= 108);
}

// `*.17` ( a b -- a a*b ), on signed fractions with 17 bits after the point. It works in A.
void multiply_fractions(Core<Silicon>& core, Silicon& domain) {
    const auto value = [](uint32_t word) { return int64_t{word} - 2 * int64_t{word & kSignBit}; };
    core.t = static_cast<uint32_t>(value(core.s) * value(core.t) >> 17) & kWordMask;
    core.a = domain.undefined(kWordMask);
    core.time += kMultiplyTime;
}

}  // namespace

PortSet linked_ports(Site site) {
    PortSet ports = 0;
    for (Port port : kPorts) ports |= beyond(site, port) == kNowhere ? 0 : only(port);
    return ports;
}

uint32_t reset_address(Site site) {
    return boots_by_itself(site) ? kCold : address_of(linked_ports(site));
}

Rom::Progress Rom::advance(Site site, Core<Silicon>& core, Silicon& domain, const Line& line) {
    if (step_ == Step::Entry) return dispatch(site, core, domain, line);
    if (step_ != Step::Woken) return read_frame(core, domain, line);
    if (site == kSerialSite && line.is_high(core.time)) {
        step_ = Step::Completion;
        return Progress::Moved;
    }
    // A neighbour woke the node. Its word is dropped, or taken for an address.
    if (number_of(site) == kOneWireNode) {
        core.pop();
        return leave(core, address_of(linked_ports(site)));
    }
    core.push_return(address_of(linked_ports(site)));
    return leave(core, core.pop());
}

Rom::Progress Rom::dispatch(Site site, Core<Silicon>& core, Silicon& domain, const Line& line) {
    const uint32_t entry = core.origin() & ~kMirrorBit;
    if (entry == kWarm) return leave(core, address_of(linked_ports(site)));
    if (entry == kCold && boots_by_itself(site)) return cold(site, core);
    if (entry == kMultiplyFractions && has_arithmetic(site)) {
        multiply_fractions(core, domain);
        return leave(core, core.pop_return());
    }
    const Fault unknown("runs a ROM routine that dfc does not model");
    if (site != kSerialSite) throw unknown;
    if (core.b != kIoRegister) throw Fault("runs a serial ROM routine without io in B");

    Listener listener{line, core.time};
    switch (entry) {
        case kSerExec:
            step_ = Step::Completion;
            return Progress::Moved;
        case kSerCopy:
            core.pop();
            words_left_ = core.pop();
            step_ = Step::Copy;
            return Progress::Moved;
        case kWait:
            listener.wait_for(true);
            if (listener.starved()) return Progress::Starved;
            core.time = listener.time + kEndingTime;
            core.pop();
            break;
        case kSync: {
            const uint32_t turns = listener.sync();
            if (listener.starved()) return Progress::Starved;
            core.time = listener.time + kEndingTime;
            core.t = turns;
            break;
        }
        case kDelay:
            core.time += (core.pop_return() + 1) * kTurnTime + kEndingTime;
            push_io(core, domain, line);
            break;
        case kReceiveWord:
            if (!receive_word(core, domain, line)) return Progress::Starved;
            push_io(core, domain, line);
            break;
        default:
            throw unknown;
    }
    return leave(core, core.pop_return());
}

Rom::Progress Rom::cold(Site site, Core<Silicon>& core) {
    const int node = number_of(site);
    if (node == 1 || node == 701) return leave(core, address_of(kAllPorts));
    if (node == 705) {
        core.time += kFlashProbeTime;
        return leave(core, address_of(linked_ports(site)));
    }
    core.access = {kAllPorts, false};
    step_ = Step::Woken;
    return Progress::Access;
}

// One word of a frame: where to go afterwards, where to store, how many words, and then those.
Rom::Progress Rom::read_frame(Core<Silicon>& core, Silicon& domain, const Line& line) {
    if (step_ == Step::Copy && words_left_ == 0) return leave(core, core.pop_return());
    if (!receive_word(core, domain, line)) return Progress::Starved;
    if (step_ == Step::Completion) {
        core.push_return(core.pop());
        step_ = Step::Target;
    } else if (step_ == Step::Target) {
        core.a = core.pop();
        step_ = Step::Count;
    } else if (step_ == Step::Count) {
        words_left_ = core.pop();
        step_ = Step::Copy;
    } else {
        --words_left_;
        const bool done = core.write(core.a & kAddressMask);
        core.a = incremented(core.a);
        if (!done) return Progress::Access;
    }
    return Progress::Moved;
}

Rom::Progress Rom::leave(Core<Silicon>& core, uint32_t to) {
    core.time += kTransferTime;
    core.transfer(to & kPMask);
    step_ = Step::Outside;
    return Progress::Moved;
}

}  // namespace ga144
