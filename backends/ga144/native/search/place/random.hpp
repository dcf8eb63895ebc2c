// Randomness and smooth functions built from exact operations alone. The standard library's
// distributions and `exp` differ between platforms, and a seed must give the same image on all.
#pragma once

#include <cmath>
#include <cstdint>

namespace search {

// Good to a few parts in a thousand where it matters, which is all that annealing needs.
inline double rough_exp(double x) {
    if (x < -40) return 0;
    double y = 1 + x / 4096;
    for (int i = 0; i < 12; ++i) y *= y;
    return y;
}

inline double rough_log(double x) {
    int exponent = 0;
    const double mantissa = std::frexp(x, &exponent);
    const double z = (mantissa - 1) / (mantissa + 1);
    const double s = z * z;
    const double series = 1 + s * (1. / 3 + s * (1. / 5 + s * (1. / 7 + s * (1. / 9 + s / 11))));
    return exponent * 0.6931471805599453 + 2 * z * series;
}

// The value `share` of the way from `first` to `last` on a logarithmic scale.
inline double geometric(double first, double last, double share) {
    return first * rough_exp(rough_log(last / first) * share);
}

// Steele, Lea and Flood's SplitMix64.
class Random {
  public:
    explicit Random(uint64_t seed) : state_(seed) {}

    uint64_t next() {
        uint64_t z = state_ += 0x9E3779B97F4A7C15;
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
        return z ^ (z >> 31);
    }
    int below(size_t count) { return static_cast<int>(((next() >> 32) * count) >> 32); }
    double unit() { return (static_cast<double>(next() >> 11) + 0.5) * 0x1p-53; }
    bool chance(double probability) { return unit() < probability; }

    // How much worse a move may be and still be taken, by the Metropolis rule.
    double tolerance(double temperature) { return -temperature * rough_log(unit()); }

    template <typename Items>
    auto pick(const Items& items) {
        return items[below(items.size())];
    }

  private:
    uint64_t state_;
};

}  // namespace search
