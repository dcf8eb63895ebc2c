// The F18A's opcodes and what each costs.
#pragma once

#include <array>
#include <cstdint>

namespace ga144 {

constexpr int kRamWords = 64;
constexpr uint32_t kWordMask = 0x3FFFF;
constexpr uint32_t kSignBit = 0x20000;
constexpr uint32_t kOpcodeScramble = 0x15555;

constexpr uint32_t kRamMask = 0x3F;
constexpr uint32_t kCountingMask = 0x7F;  // the bits of an address that an increment changes
constexpr uint32_t kRomBit = 0x80;
constexpr uint32_t kIoBit = 0x100;
constexpr uint32_t kAddressMask = 0x1FF;
constexpr uint32_t kP9 = 0x200;
constexpr uint32_t kPMask = 0x3FF;

// clang-format off
enum class Op : uint32_t {
    Return,       Execute,    Jump,     Call,   Unext,  Next,      If,     MinusIf,
    FetchP,       FetchPlus,  FetchB,   Fetch,  StoreP, StorePlus, StoreB, Store,
    MultiplyStep, Double,     Halve,    Invert, Add,    And,       Xor,    Drop,
    Dup,          FromReturn, Over,     PushA,  Nop,    ToReturn,  SetB,   SetA,
};
// clang-format on

// What a meter calls the arrival of an instruction word through a port, as if it were an opcode.
constexpr uint32_t kPortFetch = 32;

using Picoseconds = int64_t;

constexpr Picoseconds kAluTime = 1500;
constexpr Picoseconds kUnextTime = 2400;
constexpr Picoseconds kRamTime = 5100;
constexpr Picoseconds kIoTime = 3750;
constexpr Picoseconds kPortTime = 5300;
constexpr Picoseconds kTransferTime = 900;

// A fetch overlaps the ALU ops that end a word, so its cost goes by the last slot that is not one.
constexpr std::array<Picoseconds, 4> kFetchTime{1200, 2200, 3200, 4300};

constexpr uint32_t incremented(uint32_t address) {
    if (address & kIoBit) return address;
    return (address & ~kCountingMask) | ((address + 1) & kCountingMask);
}

}  // namespace ga144
