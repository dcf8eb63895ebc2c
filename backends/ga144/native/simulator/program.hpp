// An image as the native code takes it, and the errors that running one can give.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "geometry.hpp"

namespace ga144 {

struct NodeImage {
    Site site;
    std::vector<uint32_t> ram;
    uint32_t p;
    std::optional<uint32_t> a, b;
    std::vector<uint32_t> stack, rstack;  // deepest first
};

struct Transfer {
    Port port;
    bool inbound;
    std::optional<uint32_t> constant;  // without one, the word is `width` bits of data
    int width;
};

struct HostImage {
    Site site;
    std::vector<Transfer> session, block;
};

struct Program {
    std::vector<NodeImage> nodes;
    std::vector<HostImage> hosts;
};

// One pass of every host through one of its two lists.
struct Phase {
    bool session;
    bool waits_for_idle;
};

inline const std::vector<Transfer>& transfers_of(const HostImage& host, Phase phase) {
    return phase.session ? host.session : host.block;
}

// The program did something that silicon would get wrong, or can never finish.
struct Fault : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Called now and then during long work. It throws to abandon the work.
using Poll = std::function<void()>;

inline std::string hex(uint32_t value) {
    char text[16];
    std::snprintf(text, sizeof text, "0x%03x", value);
    return text;
}

}  // namespace ga144
