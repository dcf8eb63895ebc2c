#include "links.hpp"

namespace ga144 {

Links::Links(const Program& program) {
    std::bitset<kSites> present;
    for (const NodeImage& node : program.nodes) present.set(node.site);
    for (const HostImage& host : program.hosts) present.set(host.site);
    for (Site site = 0; site < kSites; ++site) {
        for (Port port : kPorts) {
            const Site other = beyond(site, port);
            const bool populated = other != kNowhere && present[other];
            partners_[site][port] = populated ? other : kNowhere;
            if (populated) populated_[site] |= only(port);
        }
    }
}

void Links::check_vacant(Site site, Access access) const {
    bool on_chip = false;
    for (Port port : kPorts) {
        const Site other = beyond(site, port);
        if (!(access.ports & only(port)) || other == kNowhere) continue;
        on_chip = true;
        if (access.write && partner(site, port) == kNowhere) {
            throw Fault("writes to node " + name_of(other) +
                        ", which is not in the image and would execute the word");
        }
    }
    if (!on_chip) throw Fault("uses a port that faces the edge of the chip");
}

std::string explain_deadlock(const Waiters& waiters, const std::vector<Site>& stuck_hosts) {
    std::string text = "deadlock:";
    std::bitset<kSites> told;
    std::vector<Site> untold(stuck_hosts.rbegin(), stuck_hosts.rend());
    while (!untold.empty()) {
        const Site site = untold.back();
        untold.pop_back();
        if (told[site]) continue;
        told.set(site);

        const std::optional<Waiter>& waiter = waiters[site];
        if (!waiter) {
            text += "\n  node " + name_of(site) + " is not in the image";
        } else if (!waiter->access) {
            text += "\n  " + waiter->who + " has finished its transfers";
        } else {
            text += "\n  " + waiter->who;
            const char* joint =
                waiter->access->write ? " waits to write to " : " waits to read from ";
            for (Port port : kPorts) {
                const Site other = beyond(site, port);
                if (!(waiter->access->ports & only(port)) || other == kNowhere) continue;
                text += joint + name_of(other);
                joint = " or ";
                untold.push_back(other);
            }
        }
    }
    return text;
}

}  // namespace ga144
