#include "meter.hpp"

namespace ga144 {

Survey Survey::joined_with(const Survey& other) const {
    Survey both;
    for (Site site = 0; site < kSites; ++site) {
        size_t theirs = other.starts[site];
        const size_t their_end = other.starts[site + 1];
        for (size_t ours = starts[site]; ours < starts[site + 1]; ++ours) {
            for (; theirs < their_end && other.times[theirs] <= times[ours]; ++theirs) {
                if (other.times[theirs] == times[ours]) continue;
                both.add(other.instructions[theirs], other.times[theirs]);
            }
            both.add(instructions[ours], times[ours]);
        }
        for (; theirs < their_end; ++theirs)
            both.add(other.instructions[theirs], other.times[theirs]);
        both.starts[site + 1] = both.times.size();
    }
    return both;
}

}  // namespace ga144
