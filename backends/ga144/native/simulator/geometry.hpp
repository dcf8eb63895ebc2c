// Where the nodes are, and which port leads to which neighbour.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace ga144 {

constexpr int kRows = 8;
constexpr int kColumns = 18;
constexpr int kSites = kRows * kColumns;

// A node's place in row-major order, which is also the order of node numbers.
using Site = int;
constexpr Site kNowhere = -1;

// Both ends of a link give it the same name. The order is that of the select bits in an address.
enum Port : int { kUp, kLeft, kDown, kRight };
inline constexpr std::array<Port, 4> kPorts{kUp, kLeft, kDown, kRight};

using PortSet = uint32_t;
constexpr PortSet only(Port port) { return 1u << port; }
constexpr bool is_single(PortSet ports) { return ports && !(ports & (ports - 1)); }

constexpr uint32_t kIoRegister = 0x15D;
constexpr uint32_t kDataRegister = 0x141, kLeftDataRegister = 0x171;

// The ports that a 9-bit address selects; none if it is not a port address.
constexpr PortSet ports_at(uint32_t address) {
    const uint32_t select = address ^ 0x155;
    return (select & ~0xF0u) == 0 ? select >> 4 : 0;
}

constexpr int number_of(Site site) { return site / kColumns * 100 + site % kColumns; }

constexpr Site site_of(int number) {
    if (number < 0 || number / 100 >= kRows || number % 100 >= kColumns) return kNowhere;
    return number / 100 * kColumns + number % 100;
}

constexpr Site beyond(Site site, Port port) {
    int row = site / kColumns;
    int column = site % kColumns;
    const bool horizontal = port == kLeft || port == kRight;
    int& coordinate = horizontal ? column : row;
    const bool towards_pair = port == kRight || port == kDown;
    coordinate += (coordinate % 2 == 0) == towards_pair ? 1 : -1;
    if (row < 0 || row >= kRows || column < 0 || column >= kColumns) return kNowhere;
    return row * kColumns + column;
}

inline std::string name_of(Site site) { return std::to_string(1000 + number_of(site)).substr(1); }

}  // namespace ga144
