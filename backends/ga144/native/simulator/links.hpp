// The links of a chip as an image populates it, and what to say when they all fall silent.
#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string>

#include "core.hpp"

namespace ga144 {

class Links {
  public:
    explicit Links(const Program& program);

    // The node or host of the image that is beyond a port, or kNowhere.
    Site partner(Site site, Port port) const { return partners_[site][port]; }

    // Throws a Fault if the access would reach pins, or write to a node outside the image.
    void check(Site site, Access access) const {
        if (access.ports & ~populated_[site]) check_vacant(site, access);
    }

  private:
    void check_vacant(Site site, Access access) const;

    std::array<std::array<Site, kPorts.size()>, kSites> partners_{};
    std::array<PortSet, kSites> populated_{};
};

struct Waiter {
    std::string who;               // such as "node 101 at 0x004"
    std::optional<Access> access;  // none for a host that has nothing to do
};
using Waiters = std::array<std::optional<Waiter>, kSites>;

// Follows who waits for whom from each host that could not finish.
std::string explain_deadlock(const Waiters& waiters, const std::vector<Site>& stuck_hosts);

}  // namespace ga144
