// Makes code smaller by turning repeated tokens into loops and subroutines. That costs time, so
// a node is outlined only until it fits.
#pragma once

#include <span>
#include <vector>

#include "codegen/pack.hpp"

namespace search {

struct Outlined {
    std::vector<Repeat> repeats;
    std::vector<Tokens> subroutines;
    int first_label = 0;  // of the subroutines
};

// A chain's code, and how often it runs.
struct ChainCode {
    Tokens code;
    int runs = 0;
};

// The time that outlining adds to a chain, to be charged to `step`, or to its tail if there is
// none.
struct Surcharge {
    int chain;
    int step;
    float time;
};

class Outliner {
  public:
    explicit Outliner(const Problem& problem) : problem_(problem) {}

    // Outlines what saves most for its cost in time. Returns the words that it should save.
    float outline_once(std::span<ChainCode> chains, Outlined& outlined,
                       std::vector<Surcharge>& surcharges);
    int64_t work() const { return work_; }

  private:
    struct Place {
        int chain;
        int index;
    };
    struct Candidate {
        int start = 0;
        int length = 0;
        int turns = 0;  // 0 for a subroutine
        float saving = 0;
        float merit = 0;
    };

    void flatten(std::span<const ChainCode> chains);
    float words(int start, int length) const { return sizes_[start + length] - sizes_[start]; }
    int balanced_length(int start, int most) const;
    bool has_room(int start, int length) const;
    void find_copies(int start, int length);
    void offer(Candidate candidate, float time, Candidate& best) const;
    void offer_loop(int start, int period, int matched, Candidate& best) const;
    void offer_subroutine(int start, int length, Candidate& best);
    void replace(std::span<ChainCode> chains, int start, int length, Token token);
    void charge(int start, float time, std::vector<Surcharge>& surcharges) const;

    const Problem& problem_;
    Tokens tokens_;
    std::vector<uint32_t> keys_;  // equal for the same code; each chain ends with one of its own
    std::vector<Place> places_;
    std::vector<float> sizes_;
    std::vector<int> runs_;
    std::vector<int> next_same_;
    std::vector<int> copies_;
    int64_t work_ = 0;
};

}  // namespace search
