// Every access names one port, so the words that cross each link, and their order, are the same
// under any timing. One run therefore finds every deadlock. And if each cluster spends the same
// time between its accesses whatever the data, so does the chip.

#include "prover.hpp"

#include <bit>
#include <deque>
#include <memory>

#include "cluster.hpp"

namespace ga144 {
namespace {

// A cluster or a host.
struct Party {
    std::unique_ptr<Cluster> cluster;
    const HostImage* host = nullptr;
    std::deque<Transfer> transfers;  // those that the host has left in this phase
    std::optional<Access> posted;
};

// The port that a node starts by executing, if it faces another node.
std::optional<Port> port_executed(const NodeImage& node, const std::bitset<kSites>& nodes) {
    const PortSet ports = ports_at(node.p & kAddressMask);
    if (!is_single(ports)) return std::nullopt;
    const Port port = static_cast<Port>(std::countr_zero(ports));
    const Site other = beyond(node.site, port);
    return other != kNowhere && nodes[other] ? std::optional(port) : std::nullopt;
}

class Network {
  public:
    Network(const Program& program, Proof& proof, const std::bitset<kSites>& not_aides)
        : proof_(proof) {
        std::bitset<kSites> nodes;
        for (const NodeImage& node : program.nodes) nodes.set(node.site);
        std::array<std::optional<Port>, kSites> serves;
        for (const NodeImage& node : program.nodes) {
            if (!not_aides[node.site]) serves[node.site] = port_executed(node, nodes);
        }

        std::vector<const NodeImage*> aides;
        for (const NodeImage& node : program.nodes) {
            if (serves[node.site] && !serves[beyond(node.site, *serves[node.site])]) {
                aides.push_back(&node);
            } else {
                parties_[node.site].cluster = std::make_unique<Cluster>(proof, node);
                ready_.push_back(node.site);
            }
        }
        for (const NodeImage* aide : aides) {
            const Port port = *serves[aide->site];
            parties_[beyond(aide->site, port)].cluster->add_aide(*aide, port);
        }
        for (const HostImage& host : program.hosts) parties_[host.site].host = &host;
    }

    // Runs the chip until it is idle. If the hosts can finish that way, they can without the pause.
    void run(Phase phase) {
        proof_.instructions = 0;
        for (Site site = 0; site < kSites; ++site) {
            Party& party = parties_[site];
            if (!party.host) continue;
            const std::vector<Transfer>& transfers = transfers_of(*party.host, phase);
            party.transfers.assign(transfers.begin(), transfers.end());
            ready_.push_back(site);
        }
        for (; !ready_.empty(); ready_.pop_front()) advance(ready_.front());
        check_for_deadlock();
    }

  private:
    void advance(Site site) {
        Party& party = parties_[site];
        if (party.cluster) {
            party.posted = party.cluster->run();
        } else if (!party.transfers.empty()) {
            party.posted = {only(party.transfers.front().port), party.transfers.front().inbound};
        } else {
            return;
        }
        const Access access = *party.posted;
        const Site other = beyond(site, static_cast<Port>(std::countr_zero(access.ports)));
        if (parties_[other].posted != Access{access.ports, !access.write}) return;

        const Site writer = access.write ? site : other;
        const Site reader = access.write ? other : site;
        give(parties_[reader], take(parties_[writer]));
        for (Site each : {writer, reader}) {
            parties_[each].posted.reset();
            ready_.push_back(each);
        }
    }

    Bits take(Party& writer) {
        if (writer.cluster) return writer.cluster->finish_write();
        const Transfer transfer = writer.transfers.front();
        writer.transfers.pop_front();
        if (transfer.constant) return Abstract::constant(*transfer.constant);
        return proof_.domain.data((1u << transfer.width) - 1);
    }

    void give(Party& reader, const Bits& word) {
        if (reader.cluster) return reader.cluster->finish_read(word);
        const Transfer transfer = reader.transfers.front();
        reader.transfers.pop_front();
        const Site site = reader.host->site;
        const std::string event = "node " + name_of(beyond(site, transfer.port)) + " sends host " +
                                  name_of(site) + " a word ";
        if (word.undefined) throw Fault(event + "that has undefined bits");
        if (!transfer.constant) {
            if (word.ones() >> transfer.width) throw Fault(event + "with bits above its width");
        } else if (word.unknown) {
            proof_.doubts.insert(event + "that may not be the constant it expects");
        } else if (word.value != *transfer.constant) {
            throw Fault(event + "that is not the constant it expects");
        }
    }

    void check_for_deadlock() const {
        std::vector<Site> stuck;
        Waiters waiters;
        for (Site site = 0; site < kSites; ++site) {
            const Party& party = parties_[site];
            if (party.cluster) party.cluster->describe(waiters);
            if (party.host) waiters[site] = Waiter{"host " + name_of(site), party.posted};
            if (party.host && party.posted) stuck.push_back(site);
        }
        if (!stuck.empty()) throw Fault(explain_deadlock(waiters, stuck));
    }

    Proof& proof_;
    std::array<Party, kSites> parties_;
    std::deque<Site> ready_;
};

// Once a proof has grown long, it lets a block follow a block, or a session a session, only once.
void run_phases(Network& network, const Proof& proof, const std::vector<Phase>& phases) {
    constexpr uint64_t kLongShare = 200;
    uint64_t followed = 0;
    std::array<bool, 2> repeated{};
    for (size_t i = 0; i < phases.size(); ++i) {
        const bool session = phases[i].session;
        const bool repeats = i > 0 && session == phases[i - 1].session;
        const bool again = repeats && std::exchange(repeated[session], true);
        if (again && followed > proof.budget / kLongShare) continue;
        network.run(phases[i]);
        followed += proof.instructions;
    }
}

}  // namespace

Findings prove(const Program& program, const std::vector<Phase>& phases, uint64_t budget,
               const Poll& poll) {
    // Any node that starts at a port is taken for an aide, until it shows that it is not one.
    std::bitset<kSites> not_aides;
    for (;;) {
        Proof proof{Links(program), poll, budget};
        Findings findings;
        try {
            Network network(program, proof, not_aides);
            run_phases(network, proof, phases);
        } catch (const NotAnAide& node) {
            not_aides.set(node.site);
            continue;
        } catch (const Fault& fault) {
            findings.faults.push_back(fault.what());
        } catch (const Doubt& doubt) {
            proof.doubts.insert(doubt.what());
        }
        findings.unproved.assign(proof.doubts.begin(), proof.doubts.end());
        return findings;
    }
}

}  // namespace ga144
