// Stands in for the ROM routines that booting needs, and for `*.17`. It holds none of their words:
// it does to the stacks, the ports and the clock what GreenArrays say that they do.
#pragma once

#include "concrete.hpp"
#include "line.hpp"

namespace ga144 {

// With this domain, a core that reaches ROM stops there instead of failing.
struct Silicon : Concrete {
    using Concrete::Concrete;
    static constexpr bool kStopsInRom = true;

    // If it is allowed, a sum whose operands have not settled comes out whole, and is noted.
    bool allows_unsettled = false;
    bool was_unsettled = false;
};

constexpr Site kSerialSite = site_of(708);

// The ports that have a neighbour behind them.
PortSet linked_ports(Site site);

// Where a node starts after a reset.
uint32_t reset_address(Site site);

// The routine that one node is in.
class Rom {
  public:
    enum class Progress {
        Moved,    // time has passed, and the core may have left the ROM
        Access,   // waiting to do `Core::access`
        Starved,  // waiting for levels that are not on the line yet; nothing has changed
    };

    // Takes over from a core that has stopped in ROM.
    void enter() { step_ = Step::Entry; }
    bool is_running() const { return step_ != Step::Outside; }
    Progress advance(Site site, Core<Silicon>& core, Silicon& domain, const Line& line);

  private:
    enum class Step { Outside, Entry, Woken, Completion, Target, Count, Copy };

    Progress dispatch(Site site, Core<Silicon>& core, Silicon& domain, const Line& line);
    Progress cold(Site site, Core<Silicon>& core);
    Progress read_frame(Core<Silicon>& core, Silicon& domain, const Line& line);
    Progress leave(Core<Silicon>& core, uint32_t to);

    Step step_ = Step::Outside;
    uint32_t words_left_ = 0;
};

}  // namespace ga144
