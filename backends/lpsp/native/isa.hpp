// The encoded commands, and what each computes. isa.py and encoding.py are the reference.

#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace lpsp {

// clang-format off
enum Op : uint8_t {
    kAdd, kSub, kMul, kAddMod, kMulInv, kGfMul, kWritePoly, kXor2, kXor3, kNand, kOr,
    kRor, kRol, kShr, kShl, kExtract, kCombine, kMux, kReplicate, kPushImm,
    kReadReg, kWriteReg, kReadSbox,
    kLoop = 0x80, kEnd, kCall, kReturn,
};
// clang-format on

constexpr int kUnits = kReadSbox + 1;
constexpr int kMaxEntries = 64;
constexpr int kSlots = 3;
constexpr int kWordBytes = 12;

struct Destination {
    uint8_t unit, tag, slot;
    bool operator==(const Destination&) const = default;
};

struct Word {
    Op op;
    uint8_t size, tag;
    uint8_t needs;  // a bit for each slot that it waits for
    int8_t immediate_slot = -1;
    uint8_t destination_count = 0;
    std::array<Destination, 2> destinations{};
    uint32_t immediate;  // or a loop's count, or the address that a call goes to
};

// Throws std::invalid_argument for anything that would index out of range.
std::vector<Word> decode(std::string_view store, int entries);

constexpr uint32_t mask_of(int size) { return static_cast<uint32_t>((uint64_t{1} << size) - 1); }

// `poly` has its top bit, x^size.
inline uint32_t gf_multiply(uint64_t a, uint32_t b, uint64_t poly, int size) {
    uint64_t product = 0;
    for (; b; b >>= 1) {
        product ^= b & 1 ? a : 0;
        a <<= 1;
        a ^= a >> size ? poly : 0;
    }
    return static_cast<uint32_t>(product);
}

inline uint32_t gf_invert(uint64_t a, uint64_t poly, int size) {
    uint64_t b = poly, factor = 1, other = 0;
    while (a > 1) {
        if (std::bit_width(a) < std::bit_width(b)) {
            std::swap(a, b);
            std::swap(factor, other);
        }
        const int shift = std::countl_zero(b) - std::countl_zero(a);
        a ^= b << shift;
        factor ^= other << shift;
    }
    if (!a) return 0;
    return static_cast<uint32_t>(factor >> size ? factor ^ poly : factor);
}

// The result of a command that touches neither a memory nor the polynomial register.
inline uint32_t compute(Op op, int size, const std::array<uint32_t, kSlots>& operands) {
    const uint32_t mask = mask_of(size), n = size;
    const uint64_t a = operands[0] & mask, b = operands[1] & mask, c = operands[2] & mask;
    const auto rotated_left = [&](uint64_t by) { return (a << by | a >> (n - by)) & mask; };
    switch (op) {
        case kAdd:
            return (a + b) & mask;
        case kSub:
            return (a - b) & mask;
        case kMul:
            return a * b;
        case kAddMod:
            return c ? (a + b) % c : (a + b) & mask;
        case kXor2:
            return a ^ b;
        case kXor3:
            return a ^ b ^ c;
        case kNand:
            return ~(a & b) & mask;
        case kOr:
            return a | b;
        case kRor:
            return rotated_left(-b & (n - 1));
        case kRol:
            return rotated_left(b & (n - 1));
        case kShr:
            return b < n ? a >> b : 0;
        case kShl:
            return b < n ? a << b & mask : 0;
        case kExtract:
            return uint64_t{operands[1]} * n < 32 ? operands[0] >> operands[1] * n & mask : 0;
        case kCombine:
            return a << n | b;
        case kMux:
            return c ? b : a;
        default:  // REPLICATE, and PUSHIMM, whose constant is its first operand
            return a;
    }
}

}  // namespace lpsp
