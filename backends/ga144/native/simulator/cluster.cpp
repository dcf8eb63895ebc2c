#include "cluster.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ga144 {
namespace {

constexpr int64_t kSliceWords = 4096;
constexpr uint64_t kPollInstructions = 1 << 20;
constexpr uint64_t kLoneShare = 4;
constexpr size_t kMaxPaths = 64;

// Calls `visit` with the corresponding words of each core, for every word outside RAM.
template <class Visit, class... Cores>
void for_each_register(Visit visit, Cores&... cores) {
    visit(cores.t...);
    visit(cores.s...);
    visit(cores.r...);
    visit(cores.a...);
    visit(cores.b...);
    visit(cores.carry...);
    for (unsigned depth = 0; depth < Ring<Bits>::kSize; ++depth) {
        visit(cores.data.at(depth)...);
        visit(cores.returns.at(depth)...);
    }
}

template <class Visit, class Machine>
void for_each_difference(Visit visit, Machine& x, Machine& y) {
    // Most of a proof's time goes here, and most words are equal: so compare them as bytes.
    const auto same = [](const auto& p, const auto& q) { return !std::memcmp(&p, &q, sizeof p); };
    static_assert(std::has_unique_object_representations_v<Bits>);
    const auto compare = [&](auto& p, auto& q) {
        if (!same(p, q)) visit(p, q);
    };
    for_each_register(compare, x, y);
    if (same(x.ram, y.ram)) return;
    for (int address = 0; address < kRamWords; ++address) compare(x.ram[address], y.ram[address]);
}

void learn(Core<Abstract>& core, const Bits& source, uint32_t mask, uint32_t bits) {
    const auto tell = [&](Bits& word) {
        if (word.origin == source.origin) Abstract::learn(word, source, mask, bits);
    };
    for_each_register(tell, core);
    std::ranges::for_each(core.ram, tell);
}

bool is_port_address(const Bits& word) {
    return !word.unknown && word.value <= kAddressMask && is_single(ports_at(word.value));
}

// Merging is always sound, but it blurs the words that differ. So paths are kept apart while they
// hold different port addresses, return addresses or counts, which will have to be definite.
bool differ_in_pointers(const Core<Abstract>& x, const Core<Abstract>& y) {
    if (!((x.r.unknown | y.r.unknown) & kPMask) && ((x.r.value ^ y.r.value) & kPMask)) return true;
    bool differ = false;
    for_each_difference(
        [&](const Bits& p, const Bits& q) { differ |= is_port_address(p) && is_port_address(q); },
        x, y);
    return differ;
}

std::string phrase(Site site, Access access) {
    const Site other = beyond(site, static_cast<Port>(std::countr_zero(access.ports)));
    return (access.write ? "writes to " : "reads from ") + name_of(other);
}

}  // namespace

Cluster::Cluster(Proof& proof, const NodeImage& node) : proof_(proof), site_(node.site), paths_(1) {
    paths_.front().core.load(proof_.domain, node);
}

void Cluster::add_aide(const NodeImage& image, Port port) {
    Aide& aide = paths_.front().aides.emplace_back(Aide{image.site, port, {}});
    aide.core.load(proof_.domain, image);
    run_aide(aide);
}

std::string Cluster::who(Site site, const Machine& core) {
    return "node " + name_of(site) + " " + core.place();
}

template <class Action>
auto Cluster::blaming(Site site, const Machine& core, Action action) {
    try {
        return action();
    } catch (const Fault& fault) {
        throw Fault(who(site, core) + " " + fault.what());
    } catch (const Doubt& doubt) {
        throw Doubt(who(site, core) + " " + doubt.what());
    }
}

Stop Cluster::step(Site site, Machine& core, int64_t fuel) {
    return blaming(site, core, [&] {
        const uint64_t before = core.instructions;
        const Stop stop = core.run(proof_.domain, fuel);
        const uint64_t ran = core.instructions - before;
        if (proof_.instructions % kPollInstructions + ran >= kPollInstructions) proof_.poll();
        proof_.instructions += ran;
        alone_ += ran;
        if (proof_.instructions > proof_.budget || alone_ > proof_.budget / kLoneShare) {
            throw Doubt("was still running when the checker's budget ran out");
        }
        if (proof_.domain.take_assumption()) {
            proof_.doubts.insert("node " + name_of(site) +
                                 " loads from an address whose bits 7 and 8 may depend on data");
        }
        if (stop != Stop::Access) return stop;
        if (!core.access.ports && core.access.write) throw Fault("sets its pins");
        if (!core.access.ports) throw Doubt("reads the io register, which shows who came first");
        proof_.links.check(site, core.access);
        if (!is_single(core.access.ports)) throw Doubt("uses several ports at once");
        return stop;
    });
}

void Cluster::run_aide(Aide& aide) {
    Stop stop = Stop::Paused;
    while (stop == Stop::Paused) stop = step(aide.site, aide.core, kSliceWords);
    if (stop == Stop::Fork || aide.core.access.ports != only(aide.port)) throw NotAnAide{aide.site};
}

bool Cluster::exchange_with_aide(Path& path) {
    Machine& core = path.core;
    const auto aide = std::ranges::find(path.aides, Access{core.access.ports, !core.access.write},
                                        [](const Aide& each) { return each.core.access; });
    if (aide == path.aides.end()) return false;

    const Picoseconds start = std::max(core.time, aide->core.time);
    if (std::exchange(aide->overlaps, false)) path.stalled += start - core.time;
    core.time = aide->core.time = start + kPortTime;
    if (core.access.write) {
        blaming(aide->site, aide->core, [&] { aide->core.receive(proof_.domain, core.outgoing); });
    } else {
        blaming(site_, core, [&] { core.receive(proof_.domain, aide->core.outgoing); });
    }
    run_aide(*aide);
    return true;
}

Access Cluster::run() {
    for (;;) {
        // The earliest path moves, a word at a time, so that none passes another unnoticed.
        const auto earliest = std::ranges::min_element(
            paths_, {}, [](const Path& path) { return std::pair(path.waiting, path.core.time); });
        if (earliest->waiting) break;
        const size_t index = earliest - paths_.begin();
        switch (step(site_, earliest->core, paths_.size() == 1 ? kSliceWords : 1)) {
            case Stop::Paused:
                earliest->at_junction = std::exchange(earliest->core.transferred, false);
                merge_into_another(index, true);
                break;
            case Stop::Access:
                earliest->waiting = !exchange_with_aide(*earliest);
                break;
            case Stop::Fork:
                fork(index);
                break;
        }
    }
    check_paths_agree();
    return paths_.front().core.access;
}

void Cluster::fork(size_t index) {
    paths_.push_back(paths_[index]);
    Machine& taken = paths_[index].core;
    Machine& untaken = paths_.back().core;
    const Bits tested = taken.t;
    const uint32_t mask = tested.unknown & (taken.last_op() == Op::If ? kWordMask : kSignBit);
    learn(taken, tested, mask, 0);
    if (std::has_single_bit(mask)) learn(untaken, tested, mask, mask);
    taken.branch(true);
    untaken.branch(false);
    if (paths_.size() > kMaxPaths) thin_out();
}

void Cluster::thin_out() {
    for (size_t index = paths_.size(); index-- > 0;) {
        if (!paths_[index].waiting) merge_into_another(index, false);
    }
    if (paths_.size() > kMaxPaths) {
        throw Doubt(who() + " has branches on data whose arms do not meet again at the same time");
    }
}

// A gentle merge keeps pointers definite, and waits for a transfer. In the middle of straight code
// it could come between a table load and its use, and so lose what is on record about the entry.
void Cluster::merge_into_another(size_t index, bool gently) {
    Path& path = paths_[index];
    const Picoseconds now = path.core.time;
    const auto cores_match = [&](const Machine& x, const Machine& y) {
        // How long an aide has been ready makes no difference.
        return std::max(x.time, now) == std::max(y.time, now) && x.in_step_with(y) &&
               !(gently && differ_in_pointers(x, y));
    };
    const auto aides_match = [&](const Aide& x, const Aide& y) {
        return x.core.access == y.core.access && (x.overlaps == y.overlaps || x.core.time <= now) &&
               cores_match(x.core, y.core);
    };
    const auto twin = std::ranges::find_if(paths_, [&](const Path& other) {
        return &other != &path && !other.waiting && other.core.time == now &&
               (!gently || path.at_junction || other.at_junction) &&
               other.stalled == path.stalled && cores_match(path.core, other.core) &&
               std::ranges::equal(path.aides, other.aides, aides_match);
    });
    if (twin == paths_.end()) return;

    rivals_.clear();
    const auto note = [&](Bits& kept, const Bits& other) {
        rivals_.push_back({&kept, kept, other});
    };
    const auto absorb = [&](Machine& kept, Machine& other) {
        for_each_difference(note, kept, other);
        kept.stand_in_for(other);
    };
    absorb(twin->core, path.core);
    for (size_t i = 0; i < path.aides.size(); ++i) {
        Machine &kept = twin->aides[i].core, &other = path.aides[i].core;
        absorb(kept, other);
        if (kept.outgoing != other.outgoing) note(kept.outgoing, other.outgoing);
    }
    proof_.domain.join_all(rivals_);
    if (&path != &paths_.back()) path = std::move(paths_.back());
    paths_.pop_back();
}

void Cluster::check_paths_agree() const {
    const Path& first = paths_.front();
    for (const Path& path : paths_) {
        if (path.core.access != first.core.access) {
            throw Fault(who() + " " + phrase(site_, first.core.access) + " for some data, but " +
                        path.core.place() + " " + phrase(site_, path.core.access) + " for others");
        }
        if (const Picoseconds gap = std::abs(path.core.time - first.core.time)) {
            throw Fault(who() + " " + phrase(site_, first.core.access) +
                        " at a time that depends on data, by " + std::to_string(gap) + " ps");
        }
        if (path.stalled != first.stalled) {
            throw Doubt(who() + " keeps constant time only if its neighbours never delay it");
        }
    }
}

void Cluster::finish(Path& path) {
    path.core.time += kPortTime;
    path.waiting = false;
    for (Aide& aide : path.aides) aide.overlaps = true;
    alone_ = 0;
}

Bits Cluster::finish_write() {
    Bits word = paths_.front().core.outgoing;
    for (Path& path : paths_) {
        word = proof_.domain.join(word, path.core.outgoing);
        finish(path);
    }
    return word;
}

void Cluster::finish_read(const Bits& word) {
    for (Path& path : paths_) {
        blaming(site_, path.core, [&] { path.core.receive(proof_.domain, word); });
        finish(path);
    }
}

void Cluster::describe(Waiters& waiters) const {
    const Path& path = paths_.front();
    waiters[site_] = Waiter{who(), path.core.access};
    for (const Aide& aide : path.aides) {
        waiters[aide.site] = Waiter{who(aide.site, aide.core), aide.core.access};
    }
}

}  // namespace ga144
