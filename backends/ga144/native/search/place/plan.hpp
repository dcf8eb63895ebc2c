// A plan says where each atom runs, which links each value crosses, and when.
//
// Atoms and hops are events, and their keys put all of them in one order that respects every
// dependency. Each node does its own events in that order, so the first unfinished hop always has
// both ends waiting for it: a plan cannot deadlock, although links have no buffer.
#pragma once

#include <vector>

#include "place/placement.hpp"
#include "place/random.hpp"
#include "place/tuning.hpp"

namespace search {

// A key is its block's base plus, roughly, nanoseconds into the block.
constexpr double kBlockSpan = 1e7;
constexpr double kTick = 1e-3;
constexpr double base_key(int block) { return (block + 0.5) * kBlockSpan; }

// Event `i` is atom `i` for as long as there are atoms. The rest are hops, or free.
struct Event {
    double key = 0;
    int block = 0;
    int value = kNone;
    Cell from = kNone;  // for an atom, both are its node
    Cell to = kNone;
    uint8_t hints = 0;
    // When a hop was last timed, in nanoseconds: how much later it could have ended without harm,
    // and how long its sender and its receiver waited for it.
    uint8_t slack = 0;
    std::array<uint8_t, 2> waits{};
};

struct ChipPlan {
    Placement placement;
    std::vector<Event> events;
    std::vector<int> free_events;
    std::vector<std::vector<int>> routes;  // the hops of each value, and last of the flag
    PerCell<std::vector<int>> schedules;   // each node's events
    std::vector<std::vector<int>> hops;    // of each block
    std::vector<uint8_t> prefers_stack;    // by variable
    PerCell<uint8_t> node_hints{};
    CellSet needs_flag;
};

// Changes a plan in steps that can be taken back, and knows which nodes they touch.
class Editor {
  public:
    Editor(const Problem& problem, ChipPlan& plan);

    const Problem& problem() const { return problem_; }
    const ChipPlan& plan() const { return plan_; }
    int flag() const { return problem_.values(); }
    bool is_atom(int event) const { return event < std::ssize(problem_.atoms); }
    const std::vector<Cell>& touched() const { return touched_cells_; }

    // The event after which `cell` holds `value`, or kNone; the host always holds the flag.
    int arrival(int value, Cell cell) const;
    Cell source(int value) const;

    // Gives an atom of an unfinished plan its first node.
    void place_atom(int atom, Cell cell);
    void move_group(int group, Cell cell);
    int add_hop(int value, Cell from, Cell to, double key);
    void remove_hop(int hop);
    // Gives an event a new key, and takes along whatever must stay before or after it.
    void reschedule(int event, double key);
    void flip_hint(int event, int hint);
    void flip_node_hint(Cell cell, int hint);
    void flip_variable(int variable, Cell home);
    void set_bank(Cell cell, Bank bank);
    void set_needs_flag(Cell cell, bool needed);
    void touch(Cell cell);

    // Puts the touched lists back in order.
    void sort();
    void keep();
    void undo();

  private:
    // The lists as they were, saved when first changed.
    class Backups {
      public:
        void save(std::vector<int>& list);
        void restore();
        void clear() { count_ = 0; }

      private:
        std::vector<std::pair<std::vector<int>*, std::vector<int>>> saved_;
        size_t count_ = 0;
    };

    Event& change(int event);
    void touch_block(int block);
    void set_key(int event, double key);
    int take_pending(size_t next, int direction);
    void push_later(int event);
    void pull_earlier(int event);
    void displace(int hop);
    void sort(std::vector<int>& events) const;

    const Problem& problem_;
    ChipPlan& plan_;
    Backups backups_;
    std::vector<std::pair<int, Event>> old_events_;
    std::vector<std::pair<int*, int>> old_numbers_;
    std::vector<std::pair<uint8_t*, uint8_t>> old_bytes_;
    std::vector<std::pair<Cell, Bank>> old_banks_;
    CellSet old_needs_flag_;
    std::vector<int> added_;
    std::vector<int> removed_;
    CellSet touched_set_;
    std::vector<Cell> touched_cells_;
    std::vector<int> touched_blocks_;
    std::vector<int> touched_routes_;
    std::vector<int> pending_;
    // Hops that are to leave their block's list, or to take a new place in it.
    std::vector<int> displaced_;
    std::vector<uint8_t> is_displaced_;
};

// Whether, but for the flag, a node only ever takes a word from one neighbour, perhaps does one
// thing to it, and gives it to one neighbour. It then need not know which block is running.
bool streams(const Problem& problem, const ChipPlan& plan, Cell cell);

// A plan whose atoms have keys, but no nodes yet.
ChipPlan unplaced_plan(const Problem& problem, const Placement& placement,
                       const std::vector<double>& times);
// And with them, but no routes.
ChipPlan unrouted_plan(const Problem& problem, const Placement& placement,
                       const std::vector<double>& times);

}  // namespace search
