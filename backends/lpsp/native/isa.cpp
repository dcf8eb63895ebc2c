#include "isa.hpp"

#include <algorithm>
#include <stdexcept>

namespace lpsp {
namespace {

void require(bool holds, const char* what) {
    if (!holds) throw std::invalid_argument(what);
}

int operand_count(Op op) {
    switch (op) {
        case kPushImm:
            return 0;
        case kMulInv:
        case kWritePoly:
        case kReplicate:
        case kReadReg:
        case kReadSbox:
            return 1;
        case kAddMod:
        case kXor3:
        case kMux:
            return 3;
        default:
            return 2;
    }
}

uint32_t big_endian(std::string_view bytes) {
    uint32_t number = 0;
    for (char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
}

Word decode_word(std::string_view bytes, int entries) {
    const auto field = [&](int at, int length) { return big_endian(bytes.substr(at, length)); };
    Word word{};
    word.op = static_cast<Op>(field(0, 1));
    word.immediate = field(8, 4);
    if (word.op >= kLoop && word.op <= kReturn) return word;

    word.size = field(1, 1);
    word.tag = field(2, 1);
    require(word.op < kUnits, "unknown command");
    require(std::has_single_bit(word.size) && word.size >= 4 && word.size <= 32, "wrong size");
    require(word.tag < entries, "a tag is past the buffer");
    int slots = operand_count(word.op);
    if (field(3, 1)) word.immediate_slot = slots = std::max(slots - 1, 0);
    word.needs = mask_of(slots);
    for (uint32_t bits : {field(4, 2), field(6, 2)}) {
        if (!(bits >> 15)) continue;
        const Destination to{static_cast<uint8_t>(bits >> 8 & 127), static_cast<uint8_t>(bits & 63),
                             static_cast<uint8_t>(bits >> 6 & 3)};
        require(to.unit < kUnits && to.tag < entries && to.slot < kSlots, "wrong destination");
        word.destinations[word.destination_count++] = to;
    }
    return word;
}

}  // namespace

std::vector<Word> decode(std::string_view store, int entries) {
    require(store.size() % kWordBytes == 0, "the store is cut short");
    std::vector<Word> words;
    for (size_t at = 0; at < store.size(); at += kWordBytes) {
        words.push_back(decode_word(store.substr(at, kWordBytes), entries));
    }
    return words;
}

}  // namespace lpsp
