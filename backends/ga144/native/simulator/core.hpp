// One F18A: the meaning and the cost of every opcode.
//
// A core knows nothing of its neighbours. It runs until it needs one, and says why it stopped.
// What a word is comes from a Domain: a number for the simulator (concrete.hpp), a set of numbers
// for the prover (abstract.hpp). So the two cannot disagree about control flow or time.
#pragma once

#include <array>
#include <string>

#include "isa.hpp"
#include "program.hpp"

namespace ga144 {

enum class Stop {
    Paused,  // out of fuel, at the start of a word
    Access,  // waiting to do `Core::access`
    Fork,    // the domain cannot say which way a branch goes; call `Core::branch`
};

enum class Truth { No, Yes, Either };

// Why a core needs a word to be one definite number.
enum class Use { Instruction, ReturnAddress, LoopCount, LoadAddress, StoreAddress };

struct Access {
    PortSet ports = 0;  // none means the io register
    bool write = false;
    bool operator==(const Access&) const = default;
};

// The eight cells under the registers of a stack. Popped values stay, and come round again.
template <class Word>
struct Ring {
    static constexpr unsigned kSize = 8;
    std::array<Word, kSize> cells{};
    unsigned top = 0;

    void push(const Word& word) { cells[++top % kSize] = word; }
    const Word& pop() { return cells[top-- % kSize]; }
    Word& at(unsigned depth) { return cells[(top - depth) % kSize]; }
    const Word& at(unsigned depth) const { return cells[(top - depth) % kSize]; }
};

template <class Domain>
class Core {
  public:
    using Word = typename Domain::Word;

    Word t{}, s{}, r{}, a{}, b{}, carry{};
    Word outgoing{};  // what a pending write carries
    Access access;
    Picoseconds time = 0;
    uint64_t instructions = 0;
    bool transferred = false;  // set by every transfer of control, for the prover to clear
    Ring<Word> data, returns;
    std::array<Word, kRamWords> ram{};

    void load(Domain& domain, const NodeImage& image) {
        for (Word* word : {&t, &s, &r}) *word = domain.undefined(kWordMask);
        for (Word& word : data.cells) word = domain.undefined(kWordMask);
        for (Word& word : returns.cells) word = domain.undefined(kWordMask);
        for (size_t i = 0; i < ram.size(); ++i) {
            ram[i] =
                i < image.ram.size() ? domain.constant(image.ram[i]) : domain.undefined(kWordMask);
        }
        a = image.a ? domain.constant(*image.a) : domain.undefined(kWordMask);
        b = image.b ? domain.constant(*image.b) : domain.undefined(kAddressMask);
        carry = domain.undefined(1);
        for (uint32_t value : image.stack) push(domain.constant(value));
        for (uint32_t value : image.rstack) push_return(domain.constant(value));
        transfer(image.p);
        control_.origin = image.p;
    }

    // Runs for at most `fuel` words, each turn of a `unext` loop counting as one.
    Stop run(Domain& domain, int64_t fuel);

    // Finishes a pending read.
    void receive(Domain& domain, const Word& word) {
        if (control_.fetching) {
            begin_word(domain, word);
        } else {
            push(word);
        }
    }

    // Finishes the conditional transfer in the slot just run.
    void branch(bool taken) { transfer(taken ? target() : control_.p); }

    Op last_op() const { return op_in(control_.slot - 1); }

    // Whether both would go on with the same op, given the same words in their registers.
    bool in_step_with(const Core& other) const {
        Control theirs = other.control_;
        theirs.settled = control_.settled;
        return control_ == theirs;
    }

    // Makes this core, which is in step with `other`, fit to stand for both.
    void stand_in_for(const Core& other) { control_.settled &= other.control_.settled; }

    // Where the current word came from.
    uint32_t origin() const { return control_.origin & kAddressMask; }

    std::string place() const {
        const uint32_t address = origin();
        return address & kIoBit ? "executing port " + hex(address) : "at " + hex(address);
    }

    // The instruction word, if its first slot is the next to run.
    std::optional<uint32_t> word_about_to_run() const {
        return control_.slot == 0 ? std::optional(control_.word) : std::nullopt;
    }

    // Whether that is why `run` stopped, which only a domain with `kStopsInRom` allows.
    bool is_in_rom() const { return (origin() & (kIoBit | kRomBit)) == kRomBit; }

    // The rest is public for the models of ROM routines.

    void push(Word word) {
        data.push(s);
        s = t;
        t = word;
    }

    Word pop() {
        const Word word = t;
        t = s;
        s = data.pop();
        return word;
    }

    void push_return(Word word) {
        returns.push(r);
        r = word;
    }

    Word pop_return() {
        const Word word = r;
        r = returns.pop();
        return word;
    }

    void transfer(uint32_t to) {
        control_.settled = ((control_.p ^ to) & kP9) == 0;
        control_.p = to;
        transferred = true;
        control_.slot = kSlots;
        control_.last_slow_op = kSlots - 1;
    }

    // Returns whether it is done, or else has left `access` pending.
    bool write(uint32_t address) {
        control_.last_slow_op = control_.slot - 1;
        if (address >= kRomBit) {
            begin_access(address, true);
            outgoing = pop();
            return false;
        }
        time += kRamTime;
        ram[address & kRamMask] = pop();
        return true;
    }

  private:
    static constexpr unsigned kSlots = 4;

    struct Control {
        uint32_t p = 0;
        uint32_t origin = 0;  // where `word` came from
        uint32_t word = 0;
        unsigned slot = kSlots;     // the next to run
        unsigned last_slow_op = 0;  // an index into kFetchTime
        bool settled = false;       // S, T and P9 have been still for long enough to add
        bool fetching = false;
        bool operator==(const Control&) const = default;
    };
    Control control_;

    Op op_in(unsigned slot) const {
        return static_cast<Op>((control_.word ^ kOpcodeScramble) << 2 >> (15 - 5 * slot) & 31);
    }

    void combine(const Word& result) {
        t = result;
        s = data.pop();
    }

    uint32_t target() const {
        switch (control_.slot - 1) {
            case 0:
                return control_.word & kPMask;
            case 1:
                return (control_.p & kP9) | (control_.word & 0xFF);
            default:
                return (control_.p & 0x2F8) | (control_.word & 7);
        }
    }

    // Counts R down for `next` and `unext`, and says whether the loop goes round again.
    bool count_down(Domain& domain) {
        const uint32_t count = domain.definite(r, kWordMask, Use::LoopCount);
        r = count ? domain.constant(count - 1) : returns.pop();
        return count != 0;
    }

    void begin_word(Domain& domain, const Word& word) {
        control_.word = domain.definite(word, kWordMask, Use::Instruction);
        control_.slot = 0;
        control_.last_slow_op = 0;
        control_.fetching = false;
    }

    uint32_t advance_p() {
        const uint32_t address = control_.p & kAddressMask;
        control_.p = incremented(control_.p);
        return address;
    }

    static const char* what_is_at(uint32_t address) {
        if (address == kDataRegister) {
            return "`data`, the data register of the analog, parallel bus and SERDES nodes at the "
                   "top and bottom of the chip; dfc does not model it";
        }
        if (address == kLeftDataRegister) {
            return "`ldata`, the data register of the analog nodes 117 and 617; dfc does not "
                   "model it";
        }
        return address & kIoBit ? "neither a port nor the io register" : "in ROM";
    }

    [[noreturn]] static void refuse(uint32_t address, bool write) {
        throw Fault((write ? "writes to " : "reads ") + hex(address) + ", which is " +
                    what_is_at(address));
    }

    void begin_access(uint32_t address, bool write) {
        access = {ports_at(address), write};
        if (access.ports) return;
        if (address != kIoRegister) refuse(address, write);
        time += kIoTime;
    }

    // The next three return whether they are done, or else have left `access` pending.

    bool fetch(Domain& domain) {
        const uint32_t address = advance_p();
        if (address >= kRomBit) {
            if constexpr (requires { Domain::kStopsInRom; }) {
                control_.origin = address;
                if (is_in_rom()) return false;
            }
            begin_access(address, false);
            control_.origin = address;
            control_.fetching = true;
            // Forgotten, so that cores which wait for a word are in step whatever they ran last.
            control_.word = control_.last_slow_op = 0;
            return false;
        }
        time += kFetchTime[control_.last_slow_op];
        control_.origin = address;
        begin_word(domain, ram[address & kRamMask]);
        return true;
    }

    bool read(uint32_t address) {
        control_.last_slow_op = control_.slot - 1;
        if (address >= kRomBit) {
            begin_access(address, false);
            return false;
        }
        time += kRamTime;
        push(ram[address & kRamMask]);
        return true;
    }

    bool read_through(Domain& domain, const Word& pointer) {
        if constexpr (Domain::kHasSets) {
            if (domain.is_scattered(pointer)) {
                read(0);
                t = domain.gather(ram, pointer);
                return true;
            }
        }
        return read(domain.address(pointer, Use::LoadAddress));
    }

    bool write_through(Domain& domain, const Word& pointer) {
        if constexpr (requires { domain.scatter(ram, pointer, t); }) {
            if (domain.is_scattered(pointer)) {
                const Word word = t, kept = ram[0];
                write(0);
                ram[0] = kept;
                domain.scatter(ram, pointer, word);
                return true;
            }
        }
        return write(domain.address(pointer, Use::StoreAddress));
    }

    static void unsettled([[maybe_unused]] Domain& domain, const std::string& op) {
        if constexpr (requires { domain.allows_unsettled; }) {
            domain.was_unsettled = domain.allows_unsettled;
            if (domain.allows_unsettled) return;
        }
        throw Fault("runs `" + op + "` before its operands have settled; put `.` in front of it");
    }

    void add(Domain& domain, bool settled) {
        if (!settled && control_.slot != kSlots) unsettled(domain, "+");
        if (control_.p & kP9) {
            combine(domain.add_with_carry(s, t, carry));
        } else {
            combine(domain.add(s, t));
        }
    }

    void multiply_step(Domain& domain, bool settled) {
        if (control_.p & kP9) throw Fault("runs `+*` with P9 set, where its carry is not defined");
        if (!settled) unsettled(domain, "+*");
        domain.multiply_step(s, t, a);
    }
};

template <class Domain>
Stop Core<Domain>::run(Domain& domain, int64_t fuel) {
    constexpr bool kMetered = requires { domain.meter; };
    for (;;) {
        if constexpr (kMetered) domain.meter->retire(*this);
        if (control_.slot == kSlots) {
            if (!fetch(domain)) {
                if constexpr (kMetered) domain.meter->begin({origin(), 0, kPortFetch});
                return Stop::Access;
            }
            if (--fuel <= 0) return Stop::Paused;
        }
        const Op op = op_in(control_.slot++);
        const bool settled = control_.settled;
        control_.settled = false;
        ++instructions;
        if constexpr (kMetered) {
            domain.meter->begin({origin(), control_.slot - 1, static_cast<uint32_t>(op)});
        }

        switch (op) {
            case Op::Return:
                time += kTransferTime;
                transfer(domain.definite(pop_return(), kPMask, Use::ReturnAddress));
                continue;
            case Op::Execute: {
                time += kTransferTime;
                const uint32_t to = domain.definite(r, kPMask, Use::ReturnAddress);
                r = domain.link(r, control_.p);
                transfer(to);
                continue;
            }
            case Op::Call:
                push_return(domain.link(r, control_.p));
                [[fallthrough]];
            case Op::Jump:
                time += kTransferTime;
                branch(true);
                continue;
            case Op::Unext:
                time += kUnextTime;
                control_.settled = true;
                control_.last_slow_op = control_.slot - 1;
                if (count_down(domain)) {
                    control_.slot = 0;
                    if (--fuel <= 0) return Stop::Paused;
                }
                continue;
            case Op::Next:
                time += kTransferTime;
                branch(count_down(domain));
                continue;
            case Op::If:
            case Op::MinusIf: {
                time += kTransferTime;
                const Truth taken = domain.is_zero(t, op == Op::If ? kWordMask : kSignBit);
                if (taken == Truth::Either) return Stop::Fork;
                branch(taken == Truth::Yes);
                continue;
            }

            case Op::FetchP:
                if (read(advance_p())) continue;
                return Stop::Access;
            case Op::FetchPlus: {
                const bool done = read_through(domain, a);
                a = domain.increment(a);
                if (done) continue;
                return Stop::Access;
            }
            case Op::FetchB:
                if (read_through(domain, b)) continue;
                return Stop::Access;
            case Op::Fetch:
                if (read_through(domain, a)) continue;
                return Stop::Access;
            case Op::StoreP:
                if (write(advance_p())) continue;
                return Stop::Access;
            case Op::StorePlus: {
                const bool done = write_through(domain, a);
                a = domain.increment(a);
                if (done) continue;
                return Stop::Access;
            }
            case Op::StoreB:
                if (write_through(domain, b)) continue;
                return Stop::Access;
            case Op::Store:
                if (write_through(domain, a)) continue;
                return Stop::Access;

                // clang-format off
            case Op::MultiplyStep: multiply_step(domain, settled); break;
            case Op::Double:       t = domain.doubled(t); break;
            case Op::Halve:        t = domain.halved(t); break;
            case Op::Invert:       t = domain.bit_xor(t, domain.constant(kWordMask)); break;
            case Op::Add:          add(domain, settled); break;
            case Op::And:          combine(domain.bit_and(s, t)); break;
            case Op::Xor:          combine(domain.bit_xor(s, t)); break;
            case Op::Drop:         pop(); break;
            case Op::Dup:          push(t); break;
            case Op::FromReturn:   push(pop_return()); break;
            case Op::Over:         push(s); break;
            case Op::PushA:        push(a); break;
            case Op::Nop:          control_.settled = true; break;
            case Op::ToReturn:     push_return(pop()); break;
            case Op::SetB:         b = domain.bit_and(pop(), domain.constant(kAddressMask)); break;
            case Op::SetA:         a = pop(); break;
                // clang-format on
        }
        time += kAluTime;
    }
}

}  // namespace ga144
