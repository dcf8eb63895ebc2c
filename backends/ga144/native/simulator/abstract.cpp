#include "abstract.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <tuple>

namespace ga144 {
namespace {

// Gives `word` the range that its bits imply, and one spelling if it is a constant.
Bits normalised(Bits word) {
    if (!word.unknown) return Abstract::constant(word.value);
    word.undefined &= word.unknown;
    word.low = word.ones();
    word.high = word.maybe_ones();
    return word;
}

// Narrows the range of `word`. The leading bits that both ends share are then known.
Bits bounded(Bits word, uint32_t low, uint32_t high) {
    low = std::max(low, word.low);
    high = std::min(high, word.high);
    if (low > high) return word;  // on a path that no data take
    const uint32_t settled = word.unknown & ~((1u << std::bit_width(low ^ high)) - 1);
    word.value = (word.value & ~settled) | (low & settled);
    word.unknown &= ~settled;
    word = normalised(word);
    word.low = std::max(low, word.low);
    word.high = std::min(high, word.high);
    return word;
}

uint32_t shifted(uint32_t bits, int left) {
    if (left <= -32 || left >= 32) return 0;
    return left >= 0 ? bits << left : bits >> -left;
}

uint32_t sign_extended(uint32_t bits) { return bits | (bits & kSignBit) << 1; }

uint32_t unsettled(const Rivals& pair) {
    return pair.x.unknown | pair.y.unknown | (pair.x.value ^ pair.y.value);
}

// Which bits under `mask` must be inverted to make `copy` of `model` shifted left, if any will do.
std::optional<uint32_t> inversions(const Bits& copy, const Bits& model, int left, uint32_t mask) {
    if ((copy.unknown ^ shifted(model.unknown, left)) & mask) return std::nullopt;
    if (copy.unknown && (copy.origin != model.origin || copy.shift != model.shift + left)) {
        return std::nullopt;
    }
    return (copy.value ^ shifted(model.value, left)) & mask;
}

// The join of `pair` in terms of that of `model`, which is already made.
std::optional<Bits> copied_from(const Rivals& model, const Rivals& pair) {
    const auto& [kept, x, y] = pair;
    const int left = x.unknown ? x.shift - model.x.shift : y.unknown ? y.shift - model.y.shift : 0;
    const Bits& joined = *model.kept;
    const uint32_t unknown = unsettled(pair);
    if (unknown & ~shifted(joined.unknown, left)) return std::nullopt;
    const auto inverted = inversions(x, model.x, left, unknown);
    if (!inverted || inverted != inversions(y, model.y, left, unknown)) return std::nullopt;
    const uint32_t value =
        (x.value & ~unknown) | ((shifted(joined.value, left) ^ *inverted) & unknown);
    const Bits word{value, unknown, x.undefined | y.undefined, joined.shift + left, joined.origin};
    return bounded(normalised(word), std::min(x.low, y.low), std::max(x.high, y.high));
}

const char* noun_for(Use use) {
    switch (use) {
        case Use::Instruction:
            return "an instruction word";
        case Use::ReturnAddress:
            return "a return address";
        case Use::LoopCount:
            return "a loop count";
        case Use::LoadAddress:
            return "a load address";
        case Use::StoreAddress:
            break;
    }
    return "a store address";
}

}  // namespace

void Abstract::reject(const Bits& word, uint32_t mask, Use use) {
    const std::string subject = std::string("uses ") + noun_for(use);
    if (word.undefined & mask) throw Fault(subject + " that is undefined");
    // Loops of different lengths take different times. The other uses might be harmless.
    if (use == Use::LoopCount) throw Fault(subject + " that depends on data");
    throw Doubt(subject + " that depends on data");
}

Bits Abstract::fresh(uint32_t ones, uint32_t unknown, uint32_t undefined) {
    return normalised({ones & ~unknown, unknown, undefined, 0, ++origins_, 0, 0});
}

Bits Abstract::field(const Bits& word, int from, uint32_t mask) {
    return fresh(word.ones() >> from & mask, word.unknown >> from & mask, word.undefined >> from);
}

Truth Abstract::is_zero(const Bits& word, uint32_t mask) {
    if (word.ones() & mask) return Truth::No;
    if (word.undefined & mask) throw Fault("branches on a value that is undefined");
    return word.unknown & mask ? Truth::Either : Truth::Yes;
}

Bits Abstract::gather(const std::array<Bits, kRamWords>& ram, const Bits& pointer) {
    if (pointer.undefined & kDecodedForRam) reject(pointer, kDecodedForRam, Use::LoadAddress);
    if (pointer.unknown & (kRomBit | kIoBit)) assumed_ram_ = true;

    const Offset& offset = offsets_[pointer.origin % offsets_.size()];
    const Bits& index = offset.result == pointer ? offset.index : pointer;
    const uint32_t base = offset.result == pointer ? offset.base : 0;
    const uint32_t free = index.unknown & kCountingMask;
    const bool range_applies = free == index.unknown;

    Lookup& lookup = lookups_[(origins_ + 1) % lookups_.size()];  // under the result's origin
    lookup.index = index;
    lookup.free = free;
    lookup.count = 0;
    uint32_t ones = kWordMask, maybe_ones = 0, unknown = 0, undefined = 0;
    uint32_t low = kWordMask, high = 0, choice = 0;
    do {
        const uint32_t at = index.ones() | choice;
        if (!range_applies || (index.low <= at && at <= index.high)) {
            const Bits& cell = ram[(base + at) & kRamMask];
            lookup.cases[lookup.count++] = {choice, cell.value};
            ones &= cell.ones();
            maybe_ones |= cell.maybe_ones();
            unknown |= cell.unknown;
            undefined |= cell.undefined;
            low = std::min(low, cell.low);
            high = std::max(high, cell.high);
        }
        choice = (choice - free) & free;  // the next subset
    } while (choice);
    const Bits result = bounded(fresh(ones, maybe_ones & ~ones, undefined), low, high);
    lookup.origin = unknown ? 0 : result.origin;
    return result;
}

Bits Abstract::bit_and(const Bits& x, const Bits& y) {
    if (!x.unknown && !y.unknown) return constant(x.value & y.value);
    if (!x.unknown) return bit_and(y, x);
    Bits result = x;
    if (y.unknown) {
        const uint32_t unknown = x.maybe_ones() & y.maybe_ones() & (x.unknown | y.unknown);
        result = fresh(x.ones() & y.ones(), unknown, x.undefined | y.undefined);
    } else {
        result.value &= y.value;
        result.unknown &= y.value;
    }
    return bounded(normalised(result), 0, std::min(x.high, y.high));
}

// An entry xored with the word that indexed it is worked out for each index in turn, which shows
// the bits that always cancel.
Bits Abstract::unrelated_xor(const Bits& x, const Bits& y) {
    const uint32_t undefined = x.undefined | y.undefined;
    for (const auto& [word, loaded] : {std::tie(x, y), std::tie(y, x)}) {
        const Lookup& lookup = lookups_[loaded.origin % lookups_.size()];
        if (lookup.origin != loaded.origin || lookup.index.origin != word.origin) continue;
        const int distance = word.shift - lookup.index.shift;
        const uint32_t settled = shifted(lookup.free, distance) & word.unknown;
        uint32_t ones = kWordMask, maybe_ones = 0;
        for (const auto [choice, entry] : std::span(lookup.cases).first(lookup.count)) {
            const uint32_t value = word.value ^ loaded.value ^
                                   (shifted(choice ^ lookup.index.value, distance) & settled) ^
                                   (shifted(entry, loaded.shift) & loaded.unknown);
            ones &= value;
            maybe_ones |= value;
        }
        return fresh(ones, (maybe_ones & ~ones) | (word.unknown & ~settled), undefined);
    }
    return fresh(x.value ^ y.value, x.unknown | y.unknown, undefined);
}

Bits Abstract::mix(const Bits& x, const Bits& y) {
    for (const auto& [mixed, part] : {std::tie(x, y), std::tie(y, x)}) {
        const Mixture& known = mixtures_[mixed.origin % mixtures_.size()];
        if (known.result != mixed) continue;
        if (known.x == part) return known.y;
        if (known.y == part) return known.x;
    }
    const Bits result = unrelated_xor(x, y);
    mixtures_[result.origin % mixtures_.size()] = {result, x, y};
    return result;
}

Bits Abstract::bit_xor(const Bits& x, const Bits& y) {
    if (!x.unknown && y.unknown) return bit_xor(y, x);
    if (y.unknown && (x.origin != y.origin || x.shift != y.shift)) return mix(x, y);
    Bits result = x;
    result.value ^= y.value;
    result.unknown ^= y.unknown;
    result.undefined |= y.undefined;
    return normalised(result);
}

Bits Abstract::doubled(const Bits& x) {
    const Bits result = normalised({x.value << 1 & kWordMask, x.unknown << 1 & kWordMask,
                                    x.undefined << 1, x.shift + 1, x.origin, 0, 0});
    return x.high < kSignBit ? bounded(result, x.low << 1, x.high << 1) : result;
}

Bits Abstract::halved(const Bits& x) {
    const auto down = [](uint32_t bits) { return sign_extended(bits) >> 1; };
    // Two copies of an unknown sign bit are not one shift of anything.
    if (x.unknown & kSignBit) return fresh(down(x.value), down(x.unknown), down(x.undefined));
    const Bits result =
        normalised({down(x.value), x.unknown >> 1, x.undefined >> 1, x.shift - 1, x.origin, 0, 0});
    return bounded(result, down(x.low), down(x.high));
}

// The sum in full, however wide.
Bits Abstract::sum(const Bits& x, const Bits& y, const Bits& carry) {
    const uint32_t least = x.ones() + y.ones() + carry.ones();
    const uint32_t most = x.maybe_ones() + y.maybe_ones() + carry.maybe_ones();
    if (least == most) return constant(least);

    // A carry only grows with the operands, so it is known where the two extremes agree on it.
    const uint32_t unknown_carries =
        (least ^ x.ones() ^ y.ones()) ^ (most ^ x.maybe_ones() ^ y.maybe_ones());
    uint32_t undefined = x.undefined | y.undefined | carry.undefined;
    while (const uint32_t reached = undefined << 1 & unknown_carries & ~undefined) {
        undefined |= reached;
    }
    return bounded(fresh(least, x.unknown | y.unknown | unknown_carries, undefined),
                   x.low + y.low + carry.low, x.high + y.high + carry.high);
}

Bits Abstract::add(const Bits& x, const Bits& y) {
    if (!x.unknown && !y.unknown) return constant((x.value + y.value) & kWordMask);
    if (!x.unknown) return add(y, x);
    if (!y.unknown && !y.value) return x;
    Bits carry = constant(0);
    const Bits result = add_with_carry(x, y, carry);
    if (!y.unknown && x.unknown <= kCountingMask) {
        offsets_[result.origin % offsets_.size()] = {result, x, y.value};
    }
    return result;
}

Bits Abstract::add_with_carry(const Bits& x, const Bits& y, Bits& carry) {
    const Bits total = sum(x, y, carry);
    carry = field(total, 18, 1);
    const Bits result = field(total, 0, kWordMask);
    return carry.unknown ? result : bounded(result, total.low & kWordMask, total.high & kWordMask);
}

void Abstract::multiply_step(const Bits& s, Bits& t, Bits& a) {
    // Long arithmetic is nearly all products of unknown limbs, of which only a range can be known.
    constexpr uint32_t kLimb = 0xFFFF;
    const bool of_limbs = (s.unknown & kLimb) == kLimb && (a.unknown & 1);
    const bool positive = !((s.maybe_ones() | t.maybe_ones()) & kSignBit);
    if (of_limbs && positive && !(s.undefined | t.undefined | a.undefined)) {
        const uint32_t low = t.low >> 1, high = (t.high + s.high) >> 1;
        t = {0, (1u << std::bit_width(high)) - 1, 0, 0, ++origins_, low, high};
        a = fresh(a.value >> 1, a.unknown >> 1 | kSignBit, 0);
        return;
    }

    const auto extended = [&](const Bits& x) {
        const Bits wide =
            fresh(sign_extended(x.value), sign_extended(x.unknown), sign_extended(x.undefined));
        return bounded(wide, sign_extended(x.low), sign_extended(x.high));
    };
    const auto everywhere = [](uint32_t bits) { return -(bits & 1) & sign_extended(kWordMask); };
    const Bits gate = fresh(everywhere(a.value), everywhere(a.unknown), everywhere(a.undefined));
    const Bits total = sum(extended(t), bit_and(extended(s), gate), constant(0));

    const auto into_a = [](uint32_t of_a, uint32_t of_sum) {
        return of_a >> 1 | (of_sum & 1) << 17;
    };
    a = fresh(into_a(a.value, total.value), into_a(a.unknown, total.unknown),
              into_a(a.undefined, total.undefined));
    t = field(total, 1, kWordMask);
    if (total.high >> 1 <= kWordMask) t = bounded(t, total.low >> 1, total.high >> 1);
}

Bits Abstract::increment(const Bits& address) {
    if (!address.unknown) return constant(incremented(address.value));
    if (address.ones() & kIoBit) return address;
    const Bits next = add(address, constant(1));
    const Bits counted = address.high < kCountingMask
                             ? next
                             : bit_xor(bit_and(next, constant(kCountingMask)),
                                       bit_and(address, constant(kWordMask & ~kCountingMask)));
    return address.unknown & kIoBit ? join(address, counted) : counted;
}

Bits Abstract::join(const Bits& x, const Bits& y) {
    if (x == y) return x;
    const uint32_t unknown = x.unknown | y.unknown | (x.value ^ y.value);
    return bounded(fresh(x.value, unknown, x.undefined | y.undefined), std::min(x.low, y.low),
                   std::max(x.high, y.high));
}

void Abstract::join_all(std::span<Rivals> words) {
    // A masked copy has fewer unknown bits than its model, and so comes after it.
    std::ranges::stable_sort(words, std::greater(),
                             [](const Rivals& pair) { return std::popcount(unsettled(pair)); });
    for (size_t i = 0; i < words.size(); ++i) {
        std::optional<Bits> copy;
        for (size_t model = 0; model < i && !copy; ++model)
            copy = copied_from(words[model], words[i]);
        *words[i].kept = copy ? *copy : join(words[i].x, words[i].y);
    }
}

void Abstract::learn(Bits& word, const Bits& source, uint32_t mask, uint32_t bits) {
    if (!word.unknown || word.origin != source.origin) return;
    const int distance = word.shift - source.shift;
    const uint32_t settled = shifted(mask & source.unknown, distance) & word.unknown;
    word.value ^= shifted(bits ^ source.value, distance) & settled;
    word.unknown &= ~settled;
    word = bounded(normalised(word), word.low, word.high);
}

}  // namespace ga144
