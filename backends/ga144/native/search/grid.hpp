// The mesh as the search sees it: cells numbered row by row from the south-west corner.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>

namespace search {

using Cell = int;
constexpr int kRows = 8;
constexpr int kColumns = 18;
constexpr int kCells = kRows * kColumns;
constexpr int kRamWords = 64;
constexpr int kNone = -1;

template <typename T>
using PerCell = std::array<T, kCells>;

constexpr int row_of(Cell cell) { return cell / kColumns; }
constexpr int column_of(Cell cell) { return cell % kColumns; }

inline int distance(Cell a, Cell b) {
    return std::abs(row_of(a) - row_of(b)) + std::abs(column_of(a) - column_of(b));
}

// East, west, north and south of each cell; kNone off the chip.
inline constexpr auto kNeighbours = [] {
    PerCell<std::array<Cell, 4>> table{};
    for (Cell c = 0; c < kCells; ++c) {
        table[c] = {column_of(c) + 1 < kColumns ? c + 1 : kNone, column_of(c) > 0 ? c - 1 : kNone,
                    row_of(c) + 1 < kRows ? c + kColumns : kNone,
                    row_of(c) > 0 ? c - kColumns : kNone};
    }
    return table;
}();

// Both ends of a link use one address, which the parity of its lower end decides.
constexpr int port_between(Cell a, Cell b) {
    const Cell lower = a < b ? a : b;
    if (row_of(a) == row_of(b)) return column_of(lower) % 2 == 0 ? 0x1D5 : 0x175;
    return row_of(lower) % 2 == 0 ? 0x115 : 0x145;
}

class CellSet {
  public:
    bool has(Cell cell) const { return (bits_[cell >> 6] >> (cell & 63)) & 1; }
    void add(Cell cell) { bits_[cell >> 6] |= uint64_t{1} << (cell & 63); }
    void remove(Cell cell) { bits_[cell >> 6] &= ~(uint64_t{1} << (cell & 63)); }
    void set(Cell cell, bool member) { member ? add(cell) : remove(cell); }
    int size() const {
        return std::popcount(bits_[0]) + std::popcount(bits_[1]) + std::popcount(bits_[2]);
    }
    bool operator==(const CellSet&) const = default;

    template <typename Visit>
    void each(Visit visit) const {
        for (int word = 0; word < 3; ++word) {
            for (uint64_t rest = bits_[word]; rest != 0; rest &= rest - 1) {
                visit(word * 64 + std::countr_zero(rest));
            }
        }
    }

  private:
    std::array<uint64_t, 3> bits_{};
};

}  // namespace search
