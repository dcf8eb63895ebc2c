// Counts the bits that each instruction moves, from which power is simulated.
//
// A survey lists, as the steps of a trace, every time at which a node ends an instruction. It takes
// many runs, since data decides which arm of a branch is run and which bank of a table is woken.
// Later runs match an instruction to a step by its time, and a step that they pass over moves
// nothing.
#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "lockstep.hpp"

namespace ga144 {

enum class Model { Weight, Distance };

struct Instruction {
    uint32_t origin = 0, slot = 0, op = 0;
};

// The steps are listed node by node, and each node's in order of time.
struct Survey {
    std::array<size_t, kSites + 1> starts{};
    std::vector<Instruction> instructions;
    std::vector<Picoseconds> times;

    void add(Instruction instruction, Picoseconds time) {
        instructions.push_back(instruction);
        times.push_back(time);
    }

    // Where both have a step, it keeps the instruction that it has here.
    Survey joined_with(const Survey& other) const;
};

struct TooManySteps {};

template <class Word>
class Meter {
  public:
    static constexpr size_t kRuns = sizeof(Word) / sizeof(uint32_t);

    // Surveys one run, and throws `TooManySteps` if it has more than `most`.
    explicit Meter(size_t most) : most_(most) {}

    // Makes traces. Step by step, `levels` has a place for each run.
    Meter(const Survey& survey, Model model, uint8_t* levels)
        : survey_(&survey), model_(model), levels_(levels) {}

    void reset() {
        nodes_.clear();
        nodes_.resize(kSites);
        listed_ = 0;
        if (!survey_) return;
        for (Site site = 0; site < kSites; ++site) {
            nodes_[site].step = survey_->starts[site];
            nodes_[site].end = survey_->starts[site + 1];
        }
        std::fill_n(levels_, survey_->times.size() * kRuns, 0);
    }

    Survey survey() const {
        Survey all;
        for (Site site = 0; site < kSites; ++site) {
            for (const auto& [instruction, time] : nodes_[site].listed) all.add(instruction, time);
            all.starts[site + 1] = all.times.size();
        }
        return all;
    }

    template <class Core>
    void attend(Site site, const Core& core) {
        Node& node = *(node_ = &nodes_[site]);
        node.resumed = true;
        if (std::exchange(node.started, true)) return;
        node.t = core.t;
        if (model_ != Model::Distance) return;
        node.before.push_back(
            {core.s, core.r, core.a, core.b, core.data.cells, core.returns.cells, core.ram, {}});
    }

    void begin(Instruction instruction) {
        node_->running = instruction;
        node_->pending = true;
        node_->resumed = false;
    }

    template <class Core>
    [[gnu::flatten]] void retire(const Core& core) {
        Node& node = *node_;
        if (!std::exchange(node.pending, false)) return;
        if (!survey_) [[unlikely]] {
            if (++listed_ > most_) throw TooManySteps{};
            node.listed.emplace_back(node.running, core.time);
            return;
        }
        const uint32_t op = node.running.op;
        const bool is_weight = model_ == Model::Weight;
        if (is_weight && moves_nothing(op)) return;
        if (node.step == node.end) return;
        // Only where timing depends on data may the survey lack this time. The next must then do.
        while (node.step + 1 < node.end && survey_->times[node.step] < core.time) ++node.step;
        // Nodes take turns too often for the processor to see that each goes through memory in
        // order.
        const size_t soon = std::min(node.step + 16, node.end - 1);
        __builtin_prefetch(&survey_->times[soon]);
        __builtin_prefetch(&levels_[soon * kRuns]);
        Word bits = total(is_weight ? moved(node, core) : flipped(node, core));
        uint8_t* levels = levels_ + node.step * kRuns;
        const auto counts = numbers_in(bits);
        for (size_t i = 0; i < kRuns; ++i) {
            const auto count = static_cast<uint8_t>(counts[i]);
            levels[i] += std::min<uint8_t>(count, ~levels[i]);
        }
    }

  private:
    // What the distance model must remember.
    struct Cells {
        Word s, r, a, b;
        std::array<Word, Ring<Word>::kSize> data, returns;
        std::array<Word, kRamWords> ram;
        std::array<Word, 1 << kPorts.size()> links;  // the last word, by set of ports
    };

    struct Node {
        bool started = false, pending = false, resumed = false;
        Instruction running;
        size_t step = 0, end = 0;
        // As they were before `running`.
        Word t{};
        std::vector<Cells> before;  // one or none
        std::vector<std::pair<Instruction, Picoseconds>> listed;
    };

    // A count for each byte of the word. These add up, and `total` then makes one number of them.
    // Not every processor that dfc is built for has an instruction for this.
    static Word ones(const Word& word) {
        const Word twos = (word & 0x55555) + (word >> 1 & 0x55555);
        const Word fours = (twos & 0x33333) + (twos >> 2 & 0x33333);
        return (fours + (fours >> 4)) & 0xF0F0F;
    }

    static Word total(const Word& counts) {
        return (counts + (counts >> 8) + (counts >> 16)) & 255;
    }

    static Word overwrite(Word& old, const Word& word) {
        return ones(std::exchange(old, word) ^ word);
    }

    static bool is_store(uint32_t op) { return op >> 2 == static_cast<uint32_t>(Op::StoreP) >> 2; }
    static bool is_load(uint32_t op) { return op >> 2 == static_cast<uint32_t>(Op::FetchP) >> 2; }
    static bool is_control(uint32_t op) { return op < static_cast<uint32_t>(Op::FetchP); }
    static bool moves_nothing(uint32_t op) { return is_control(op) || Op{op} == Op::Nop; }

    // The word that the instruction has fetched, computed or stored.
    template <class Core>
    static Word moved(Node& node, const Core& core) {
        const uint32_t op = node.running.op;
        if (op == kPortFetch) return ones(*core.word_about_to_run());
        const Word old_t = std::exchange(node.t, core.t);
        if (Op{op} == Op::MultiplyStep) return ones(core.t) + ones(core.a);
        return ones(is_store(op) || Op{op} >= Op::ToReturn ? old_t : core.t);
    }

    // The bits that it has changed in the registers, the stacks, RAM and the link that it used.
    template <class Core>
    static Word flipped(Node& node, const Core& core) {
        constexpr unsigned kCells = Ring<Word>::kSize;
        Cells& old = node.before.front();
        const uint32_t op = node.running.op;
        if (op == kPortFetch)
            return overwrite(old.links[core.access.ports], *core.word_about_to_run());
        Word bits{};
        if (Op{op} == Op::Nop) return bits;
        if (is_control(op) || Op{op} == Op::ToReturn || Op{op} == Op::FromReturn) {
            bits = overwrite(old.r, core.r) +
                   overwrite(old.returns[core.returns.top % kCells], core.returns.at(0));
            if (is_control(op)) return bits;
        } else if (Op{op} == Op::SetB) {
            bits = overwrite(old.b, core.b);
        } else if (node.resumed && (is_store(op) || is_load(op))) {
            bits = overwrite(old.links[core.access.ports], is_store(op) ? node.t : core.t);
        } else if (is_store(op)) {
            // One word has changed in each run, though not always the same one.
            Word changes{};
            for (size_t i = 0; i < kRamWords; ++i) {
                changes = changes | (std::exchange(old.ram[i], core.ram[i]) ^ core.ram[i]);
            }
            bits = ones(changes);
        }
        return bits + overwrite(node.t, core.t) + overwrite(old.s, core.s) +
               overwrite(old.a, core.a) +
               overwrite(old.data[core.data.top % kCells], core.data.at(0));
    }

    const Survey* survey_ = nullptr;
    Model model_ = Model::Weight;
    uint8_t* levels_ = nullptr;
    size_t most_ = 0, listed_ = 0;
    std::vector<Node> nodes_;
    Node* node_ = nullptr;
};

// A domain, with a meter that the core tells of each instruction.
template <class Domain>
struct Metered : Domain {
    Meter<typename Domain::Word>* meter;
};

}  // namespace ga144
