// A node as the prover runs it: along every path that data can choose, all at once.
//
// A branch on data splits a path in two, and paths that reach the same word at the same time
// become one again. All paths must arrive at each port access together, so that nothing outside
// can tell which was taken.
//
// The exception is an aide: a neighbour that executes from its port to this node and talks to no
// other, as a table does. Nothing else can see an aide, so it is copied into each path, and paths
// are free to use different aides.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "abstract.hpp"
#include "links.hpp"

namespace ga144 {

// A node that was taken for an aide turned out to be more.
struct NotAnAide {
    Site site;
};

// What all the clusters of one proof share.
struct Proof {
    Links links;
    const Poll& poll;
    uint64_t budget;  // instructions allowed in one session or block
    Abstract domain{};
    std::set<std::string> doubts{};
    uint64_t instructions = 0;
};

class Cluster {
  public:
    Cluster(Proof& proof, const NodeImage& node);

    void add_aide(const NodeImage& aide, Port port);

    // Runs until every path waits on a port that no aide will answer, and returns that access.
    Access run();

    Bits finish_write();
    void finish_read(const Bits& word);

    std::string who() const { return who(site_, paths_.front().core); }
    void describe(Waiters& waiters) const;

  private:
    using Machine = Core<Abstract>;

    struct Aide {
        Site site;
        Port port;
        Machine core;          // always stopped at an access to `port`
        bool overlaps = true;  // its work so far may have been hidden by a wait of unknown length
    };

    // The clock of a path counts no waiting for other clusters, so the proof holds however long
    // they keep it waiting. `stalled` is the time that such waiting could take off the clock.
    struct Path {
        Machine core;
        std::vector<Aide> aides;
        Picoseconds stalled = 0;
        bool waiting = false;
        bool at_junction = false;  // a transfer led to the word that it is about to run
    };

    static std::string who(Site site, const Machine& core);

    template <class Action>
    auto blaming(Site site, const Machine& core, Action action);
    Stop step(Site site, Machine& core, int64_t fuel);
    void run_aide(Aide& aide);
    bool exchange_with_aide(Path& path);
    void fork(size_t index);
    void merge_into_another(size_t index, bool gently);
    void thin_out();
    void check_paths_agree() const;
    void finish(Path& path);

    Proof& proof_;
    Site site_;
    std::vector<Path> paths_;
    std::vector<Rivals> rivals_;  // of the latest merge; kept for its storage
    uint64_t alone_ = 0;          // instructions since the last access outside the cluster
};

}  // namespace ga144
