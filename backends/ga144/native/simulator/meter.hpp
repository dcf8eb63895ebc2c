// Counts the bits that each instruction moves, from which power is simulated.
//
// A first run, the survey, lists each node's instructions as the steps of a trace. Later runs match
// an instruction to a step by how long its node has been awake, not by counting: the two arms of a
// branch on data take the same time, but need not have as many instructions.
#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "concrete.hpp"

namespace ga144 {

enum class Model { Weight, Distance };

struct Instruction {
    uint32_t origin = 0, slot = 0, op = 0;
};

// The steps are listed node by node.
struct Survey {
    std::array<size_t, kSites + 1> starts{};
    std::vector<Instruction> instructions;
    std::vector<Picoseconds> awake, times;  // as each one ends
};

struct TooManySteps {};

class Meter {
  public:
    // Makes a survey, and throws `TooManySteps` if it would have more than `most`.
    explicit Meter(size_t most) : most_(most) {}

    // Makes a trace. `levels` and `times` have a place for each step.
    Meter(const Survey& survey, Model model, uint8_t* levels, Picoseconds* times)
        : survey_(&survey), model_(model), levels_(levels), times_(times) {}

    void reset();
    Survey survey() const;

    template <class Core>
    void attend(Site site, const Core& core, Picoseconds slept) {
        lane_ = &lanes_[site];
        lane_->slept = slept;
        lane_->resumed = true;
        if (lane_->started) return;
        lane_->started = true;
        lane_->copy_registers(core);
        lane_->data = core.data.cells;
        lane_->returns = core.returns.cells;
        lane_->ram = core.ram;
    }

    void begin(Instruction instruction) {
        lane_->running = instruction;
        lane_->pending = true;
        lane_->resumed = false;
    }

    template <class Core>
    void retire(const Core& core) {
        Lane& lane = *lane_;
        if (!lane.pending) return;
        lane.pending = false;
        const Picoseconds awake = core.time - lane.slept;
        if (!survey_) return list(awake, core.time);
        if (lane.step == lane.end) return;
        while (lane.step + 1 < lane.end && survey_->awake[lane.step] < awake) ++lane.step;
        const unsigned bits = model_ == Model::Weight ? moved(lane, core) : flipped(lane, core);
        levels_[lane.step] = static_cast<uint8_t>(std::min(levels_[lane.step] + bits, 255u));
        times_[lane.step] = core.time;
    }

  private:
    struct Lane {
        bool started = false, pending = false, resumed = false;
        Instruction running;
        Picoseconds slept = 0;
        size_t step = 0, end = 0;
        // As they were before `running`.
        uint32_t t = 0, s = 0, r = 0, a = 0, b = 0;
        std::array<uint32_t, Ring<uint32_t>::kSize> data{}, returns{};
        std::array<uint32_t, kRamWords> ram{};
        std::array<uint32_t, 1 << kPorts.size()> links{};  // the last word, by set of ports
        Survey listed;

        template <class Core>
        void copy_registers(const Core& core) {
            t = core.t, s = core.s, r = core.r, a = core.a, b = core.b;
        }
    };

    static constexpr auto kWeights = [] {
        std::array<uint8_t, 512> weights{};
        for (size_t i = 1; i < weights.size(); ++i) weights[i] = weights[i / 2] + i % 2;
        return weights;
    }();

    // By table, since not every processor that dfc is built for has an instruction for it.
    static unsigned weight(uint32_t word) { return kWeights[word & 511] + kWeights[word >> 9]; }

    static unsigned overwrite(uint32_t& old, uint32_t word) {
        return weight(std::exchange(old, word) ^ word);
    }

    static bool is_store(uint32_t op) { return op >> 2 == static_cast<uint32_t>(Op::StoreP) >> 2; }
    static bool is_load(uint32_t op) { return op >> 2 == static_cast<uint32_t>(Op::FetchP) >> 2; }

    // The weight of the word that the instruction has fetched, computed or stored.
    template <class Core>
    static unsigned moved(Lane& lane, const Core& core) {
        const uint32_t old_t = std::exchange(lane.t, core.t), op = lane.running.op;
        if (op == kPortFetch) return weight(*core.word_about_to_run());
        if (op < static_cast<uint32_t>(Op::FetchP) || Op{op} == Op::Nop) return 0;
        if (Op{op} == Op::MultiplyStep) return weight(core.t) + weight(core.a);
        return weight(is_store(op) || Op{op} >= Op::ToReturn ? old_t : core.t);
    }

    // The bits that it has changed in the registers, the stacks, RAM and the link that it used.
    template <class Core>
    static unsigned flipped(Lane& lane, const Core& core) {
        constexpr unsigned kCells = Ring<uint32_t>::kSize;
        const uint32_t op = lane.running.op;
        unsigned bits = 0;
        if (op == kPortFetch) {
            bits = overwrite(lane.links[core.access.ports], *core.word_about_to_run());
        } else if (lane.resumed && (is_store(op) || is_load(op))) {
            bits = overwrite(lane.links[core.access.ports], is_store(op) ? lane.t : core.t);
        } else if (is_store(op)) {
            for (size_t i = 0; i < lane.ram.size(); ++i) {
                if (lane.ram[i] != core.ram[i]) bits += overwrite(lane.ram[i], core.ram[i]);
            }
        }
        return bits + overwrite(lane.t, core.t) + overwrite(lane.s, core.s) +
               overwrite(lane.r, core.r) + overwrite(lane.a, core.a) + overwrite(lane.b, core.b) +
               overwrite(lane.data[core.data.top % kCells], core.data.at(0)) +
               overwrite(lane.returns[core.returns.top % kCells], core.returns.at(0));
    }

    void list(Picoseconds awake, Picoseconds time);

    const Survey* survey_ = nullptr;
    Model model_ = Model::Weight;
    uint8_t* levels_ = nullptr;
    Picoseconds* times_ = nullptr;
    size_t most_ = 0, listed_ = 0;
    std::vector<Lane> lanes_;
    Lane* lane_ = nullptr;
};

// The simulator's domain, with a meter that the core tells of each instruction.
struct Metered : Concrete {
    using Concrete::Concrete;
    Meter* meter = nullptr;
};

}  // namespace ga144
