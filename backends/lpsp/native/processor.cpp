#include "processor.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace lpsp {

Processor::Processor(Machine machine, std::string_view store, uint64_t seed)
    : machine_(std::move(machine)), store_(decode(store, machine_.entries)), random_(seed) {
    memory.resize(machine_.memory_words);
    sbox.resize(machine_.sbox_entries);
    for (auto& word : memory) word = random_();
    for (auto& entry : sbox) entry = random_();
    polynomial_ = random_();

    regions_.reserve(machine_.regions.size());  // units point into it
    for (const RegionPlan& plan : machine_.regions) {
        const int first = units_.size(), end = first + plan.units.size();
        regions_.push_back(
            {{plan.period}, first, end, machine_.local_results, machine_.local_cycles});
        for (int op : plan.units) {
            position_[op] = units_.size();
            Unit& unit = units_.emplace_back();
            unit.op = static_cast<Op>(op);
            unit.region = &regions_.back();
        }
    }
    global_ = {
        {machine_.global_period}, 0, kUnits, machine_.global_results, machine_.crossing_cycles};
    issue_clock_ = {machine_.issue_period};
}

Report Processor::run(uint32_t start, Arbitration arbitration, size_t timeline_limit,
                      const std::function<void()>& poll) {
    reset(start);
    hostile_ = arbitration == Arbitration::kHostile;
    timeline_limit_ = timeline_limit;
    Time longest = 0;
    const auto start_arbiter = [&](Network& network) {
        const int places = network.end - network.first;
        network.priority = network.first;
        if (arbitration != Arbitration::kFixed) network.priority += random_() % places;
        network.clock.due = kNever;
        network.requests = network.candidates = 0;
        longest = std::max(longest, network.clock.period);
    };
    start_arbiter(global_);
    for (Network& region : regions_) start_arbiter(region);
    const Time patience = 2 * std::max(longest, issue_clock_.period);

    for (uint32_t edges = 1;; ++edges) {
        Time now = std::min(issue_clock_.due, global_.clock.due);
        for (const Network& region : regions_) now = std::min(now, region.clock.due);
        // A result that waits for a full slot keeps its clock ticking, so time alone tells.
        if (now > horizon_ + patience) break;
        if (issue_clock_.due == now) issue(now);
        if (global_.clock.due == now) {
            deliver(global_, now);
            global_.clock.due = global_.requests ? now + global_.clock.period : kNever;
        }
        for (Network& region : regions_) {
            if (region.clock.due == now) step(region, now);
        }
        if (edges % (1 << 22) == 0) poll();
    }

    const Remains left = remains();
    if (next_ || !left.waiting.empty() || !left.held.empty() || !left.stored.empty()) {
        throw Fault{Fault::kStuck, next_ ? static_cast<int>(*next_) : -1};
    }
    earlier_runs_ += report_.time;
    return std::move(report_);
}

void Processor::meter(Model model) {
    model_ = model;
    first_memory_ = memory;
}

void Processor::restart(uint64_t seed) {
    random_.seed(seed);
    polynomial_ = random_();
    std::ranges::copy(first_memory_, memory.begin());
    for (Unit& unit : units_) unit.value = 0;
    steps.levels.clear();
    steps.times.clear();
    steps.commands.clear();
    earlier_runs_ = 0;
}

// `word` takes the place of `old` in some register.
void Processor::count(size_t step, uint32_t old, uint32_t word, Time time) {
    if (model_ == Model::kNone) return;
    steps.levels[step] += std::popcount(model_ == Model::kDistance ? old ^ word : word);
    steps.times[step] = earlier_runs_ + time;
}

void Processor::reset(uint32_t start) {
    for (Unit& unit : units_) {
        unit.complete = unit.done = unit.local = unit.crossing = 0;
        std::fill_n(unit.entries.begin(), machine_.entries, Entry{});
    }
    report_ = {};
    horizon_ = 0;
    frames_.clear();
    stalled_on_ = nullptr;
    next_ = start;
    follow_control();
    issue_clock_.due = next_ ? 0 : kNever;
}

// Moves `next_` past loops and calls to a command, or clears it at the end of the program.
void Processor::follow_control() {
    uint32_t at = *next_;
    for (size_t steps = 0;; ++steps) {
        if (at >= store_.size() || steps > 4 * (machine_.nesting + 1u)) {
            throw std::invalid_argument("control leaves the store, or issues nothing");
        }
        const Word& word = store_[at];
        if (word.op < kLoop) {
            next_ = at;
            return;
        }
        if (word.op == kLoop || word.op == kCall) {
            if (std::ssize(frames_) == machine_.nesting) {
                throw std::invalid_argument("loops and calls nest too deeply");
            }
            frames_.push_back({at + 1, word.op == kLoop ? word.immediate : 0});
            at = word.op == kLoop ? at + 1 : word.immediate;
        } else if (frames_.empty()) {
            next_.reset();
            return;
        } else if (word.op == kReturn) {
            at = frames_.back().resume;
            frames_.pop_back();
        } else if (frames_.back().turns > 1) {
            --frames_.back().turns;
            at = frames_.back().resume;
        } else {
            frames_.pop_back();
            ++at;
        }
    }
}

void Processor::issue(Time now) {
    const Word& word = store_[*next_];
    Unit& unit = unit_for(word.op);
    Entry& entry = unit.entries[word.tag];
    if (entry.command >= 0) {
        stalled_on_ = &entry;
        issue_clock_.due = kNever;
        return;
    }
    entry.command = *next_;
    entry.needs = word.needs;
    entry.age = report_.commands++;
    if (model_ != Model::kNone) {
        entry.step = steps.levels.size();
        const size_t size = entry.step + 1 + word.destination_count;
        steps.levels.resize(size);
        steps.times.resize(size);
        steps.commands.resize(size, *next_);
    }
    entry.ready = now + issue_clock_.period;
    horizon_ = std::max(horizon_, entry.ready);
    for (int i = 0; i < word.destination_count; ++i) {
        const Destination to = word.destinations[i];
        entry.tickets[i] = unit_for(to.unit).entries[to.tag].drawn[to.slot]++;
    }
    if (!(entry.needs & ~entry.full)) offer(unit, word.tag);
    ++*next_;
    follow_control();
    issue_clock_.due = next_ ? now + issue_clock_.period : kNever;
}

// The entry has its command, and every operand is there or on its way.
void Processor::offer(Unit& unit, int tag) {
    Entry& entry = unit.entries[tag];
    for (int slot = 0; entry.needs >> slot; ++slot) {
        entry.ready = std::max(entry.ready, entry.arrivals[slot]);
    }
    entry.ready += hindrance(unit.region->clock.period);
    horizon_ = std::max(horizon_, entry.ready);
    unit.complete |= uint64_t{1} << tag;
    unit.region->candidates |= 1u << position_[unit.op];
    unit.region->clock.wake(entry.ready);
}

void Processor::deliver(Network& network, Time now) {
    uint32_t requests = network.requests;
    for (int granted = 0; requests && granted < network.results;) {
        const uint32_t from_priority = requests >> network.priority << network.priority;
        const int position = std::countr_zero(from_priority ? from_priority : requests);
        if (deliver_from(position, network, now)) {
            ++granted;
            if (++network.priority == network.end) network.priority = network.first;
            requests &= network.requests;
        } else {
            requests &= ~(1u << position);
        }
    }
}

// Starts one of the FU's deliveries over this network, if any can start.
bool Processor::deliver_from(int position, Network& network, Time now) {
    Unit& source = units_[position];
    if (source.done > now) return false;
    const bool crosses = &network == &global_;
    uint8_t& pending = crosses ? source.crossing : source.local;
    for (int i = 0; i < 2; ++i) {
        if (!(pending >> i & 1)) continue;
        const Destination to = store_[source.command].destinations[i];
        Unit& target = unit_for(to.unit);
        Entry& entry = target.entries[to.tag];
        if (entry.full >> to.slot & 1) continue;
        if (source.tickets[i] != entry.served[to.slot]++) {
            throw Fault{Fault::kOvertook, source.command, to, overtaken_at(to)};
        }
        entry.full |= 1 << to.slot;
        count(source.step + 1 + i, entry.operands[to.slot], source.value, now);
        entry.operands[to.slot] = source.value;
        entry.senders[to.slot] = source.command;
        entry.arrivals[to.slot] = now + network.cycles * network.clock.period;
        horizon_ = std::max(horizon_, entry.arrivals[to.slot]);
        if (entry.command >= 0 && entry.needs >> to.slot & 1 && !(entry.needs & ~entry.full)) {
            offer(target, to.tag);
        }
        pending &= ~(1 << i);
        if (!pending) network.requests &= ~(1u << position);
        ++report_.deliveries;
        report_.crossings += crosses;
        return true;
    }
    return false;
}

// The sender whose turn at the slot has just been taken.
int Processor::overtaken_at(Destination slot) const {
    const uint32_t ticket = units_[position_[slot.unit]].entries[slot.tag].served[slot.slot] - 1;
    const auto sends = [&](int command, int which, const std::array<uint32_t, 2>& tickets) {
        const Word& word = store_[command];
        for (int i = 0; i < word.destination_count; ++i) {
            if (which >> i & 1 && word.destinations[i] == slot && tickets[i] == ticket) return true;
        }
        return false;
    };
    for (const Unit& unit : units_) {
        const int pending = unit.local | unit.crossing;
        if (pending && sends(unit.command, pending, unit.tickets)) return unit.command;
        for (const Entry& entry : unit.entries) {
            if (entry.command >= 0 && sends(entry.command, 3, entry.tickets)) return entry.command;
        }
    }
    return -1;
}

void Processor::step(Network& region, Time now) {
    deliver(region, now);
    for (uint32_t rest = region.candidates; rest; rest &= rest - 1) {
        fire(std::countr_zero(rest), now);
    }
    region.clock.due = region.candidates | region.requests ? now + region.clock.period : kNever;
}

// Fires the FU's oldest ready command, if it has one and is free.
void Processor::fire(int position, Time now) {
    Unit& unit = units_[position];
    if (unit.local || unit.crossing || unit.done > now) return;
    Entry* oldest = nullptr;
    for (uint64_t rest = unit.complete; rest; rest &= rest - 1) {
        Entry& entry = unit.entries[std::countr_zero(rest)];
        if (entry.ready <= now && (!oldest || entry.age < oldest->age)) oldest = &entry;
    }
    if (!oldest) return;

    Network& region = *unit.region;
    const Word& word = store_[oldest->command];
    const Time busy = (word.op == kMulInv ? word.size : 1) * region.clock.period;
    unit.command = std::exchange(oldest->command, -1);
    unit.step = oldest->step;
    const uint32_t value = execute(word, unit, oldest->operands, now);
    count(unit.step, std::exchange(unit.value, value), value, now);
    unit.tickets = oldest->tickets;
    unit.done = now + busy + hindrance(region.clock.period);
    unit.complete &= ~(uint64_t{1} << word.tag);
    if (!unit.complete) region.candidates &= ~(1u << position);
    oldest->full &= ~word.needs;

    for (int i = 0; i < word.destination_count; ++i) {
        const bool local = unit_for(word.destinations[i].unit).region == &region;
        (local ? unit.local : unit.crossing) |= 1 << i;
        (local ? region : global_).requests |= 1u << position;
    }
    if (unit.crossing) global_.clock.wake(unit.done);
    if (stalled_on_ == oldest) {
        stalled_on_ = nullptr;
        issue_clock_.wake(now + 1);
    }

    horizon_ = std::max(horizon_, unit.done);
    report_.time = std::max(report_.time, unit.done);
    ++report_.firings[word.op];
    report_.busy[word.op] += busy;
    if (report_.timeline.size() < timeline_limit_) {
        report_.timeline.push_back(
            {now, now + busy, word.op, word.tag, static_cast<uint32_t>(unit.command), unit.value});
    }
}

uint32_t Processor::execute(const Word& word, const Unit& unit,
                            std::array<uint32_t, kSlots> operands, Time now) {
    const int address = unit.command;
    if (word.immediate_slot >= 0) operands[word.immediate_slot] = word.immediate;
    const uint32_t mask = mask_of(word.size), a = operands[0] & mask;
    const uint64_t poly = uint64_t{1} << word.size | (polynomial_ & mask);
    const auto cell = [address](auto& cells, uint32_t index) -> auto& {
        if (index >= cells.size()) throw Fault{Fault::kAddress, address};
        return cells[index];
    };
    switch (word.op) {
        case kReadReg:
            return cell(memory, operands[0]) & mask;
        case kWriteReg:
            count(unit.step, cell(memory, operands[1]), a, now);
            return cell(memory, operands[1]) = a;
        case kReadSbox:
            return cell(sbox, operands[0]) & mask;
        case kWritePoly:
            return polynomial_ = a;
        case kGfMul:
            return gf_multiply(a, operands[1] & mask, poly, word.size);
        case kMulInv:
            return gf_invert(a, poly, word.size);
        default:
            return compute(word.op, word.size, operands);
    }
}

// Under hostile arbitration: mostly a short delay, and now and then one that a whole buffer's
// worth of commands can pass.
Time Processor::hindrance(Time period) {
    if (!hostile_) return 0;
    const uint64_t bits = random_();
    return period * static_cast<Time>(bits >> 8 & (bits % 8 ? 3 : 127));
}

Remains Processor::remains() const {
    Remains left;
    for (const Unit& unit : units_) {
        for (int i = 0; i < 2; ++i) {
            if ((unit.local | unit.crossing) >> i & 1) {
                left.held.emplace_back(unit.command, store_[unit.command].destinations[i]);
            }
        }
        for (uint8_t tag = 0; tag < machine_.entries; ++tag) {
            const Entry& entry = unit.entries[tag];
            if (entry.command >= 0) left.waiting.push_back(entry.command);
            for (uint8_t slot = 0; slot < kSlots; ++slot) {
                const Destination here{unit.op, tag, slot};
                if (entry.full >> slot & 1) left.stored.emplace_back(entry.senders[slot], here);
                if (entry.drawn[slot] != entry.served[slot]) left.promised.push_back(here);
            }
        }
    }
    return left;
}

}  // namespace lpsp
