// The search as Python sees it. Only the mapper and its tests call it.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "codegen/passes.hpp"
#include "place/construct.hpp"
#include "place/detailed.hpp"
#include "place/global.hpp"
#include "place/record.hpp"

namespace py = pybind11;
using namespace search;

namespace {

using Numbers = std::vector<int>;
using SnippetRow = std::tuple<std::vector<std::pair<int, int>>, bool, int, int, int>;
using AtomRow = std::tuple<int, int, int, Numbers, Numbers, Numbers, int>;
using BankRow = std::tuple<Cell, int, int, Cell>;

// An item is a block's number, or a pair of a count and items.
LoopTree make_loop_tree(const py::sequence& items, int depth = 0) {
    // Each level at least doubles the runs.
    if (depth > std::countr_zero<unsigned>(kMostRuns))
        throw py::value_error("blocks run too often");
    LoopTree tree;
    for (const py::object item : items) {
        if (py::isinstance<py::int_>(item)) {
            tree.push_back({{.leaf = item.cast<int>()}});
            continue;
        }
        const auto [count, body] = item.cast<std::pair<int64_t, py::sequence>>();
        tree.push_back({{.body = make_loop_tree(body, depth + 1),
                         .count = static_cast<int>(std::clamp<int64_t>(count, 0, kMostRuns + 1))}});
    }
    return tree;
}

Problem make_problem(const std::vector<SnippetRow>& snippets,
                     const std::vector<std::pair<int, int>>& tables,
                     const std::vector<AtomRow>& atoms, const py::sequence& session,
                     const py::sequence& block, int goal) {
    Problem problem{.snippets = {},
                    .tables = {},
                    .atoms = {},
                    .session = make_loop_tree(session),
                    .block = make_loop_tree(block),
                    .goal = static_cast<Goal>(goal)};
    for (const auto& [code, commutes, data_peak, return_peak, table] : snippets) {
        Snippet snippet{{}, commutes, data_peak, return_peak, table};
        for (const auto& [op, argument] : code)
            snippet.code.push_back({static_cast<Op>(op), argument});
        measure(snippet);
        problem.snippets.push_back(std::move(snippet));
    }
    for (const auto& [words, banks] : tables) problem.tables.push_back({words, banks});
    for (const auto& [role, number, subject, inputs, outputs, after, group] : atoms) {
        problem.atoms.push_back(
            {static_cast<Role>(role), number, subject, inputs, outputs, after, group});
    }
    problem.prepare();
    return problem;
}

template <typename Number>
Number read(const py::object& record, const char* group, const char* field) {
    return record.attr(group).attr(field).cast<Number>();
}

Tuning make_tuning(const py::object& record) {
    Tuning tuning{};
#define SEARCH_READ(group, type, field) tuning.field = read<type>(record, #group, #field);
    SEARCH_TUNING(SEARCH_READ)
#undef SEARCH_READ
    return tuning;
}

// Each leaf as it is written, as (block, runs).
std::vector<std::pair<int, int>> leaves_of(const LoopTree& tree) {
    std::vector<std::pair<int, int>> leaves;
    for_each_leaf(tree, [&](int block, int runs) { leaves.emplace_back(block, runs); });
    return leaves;
}

Placement make_placement(Cell host, Cell drain, const Numbers& usable, int max_nodes,
                         Numbers cell_of_group, const std::vector<BankRow>& banks,
                         const Numbers& dedicated, const PerCell<int>& places) {
    Placement placement{host, drain, {}, max_nodes, std::move(cell_of_group), {}};
    placement.places = places;
    for (const Cell cell : usable) placement.usable.add(cell);
    for (const auto& [cell, table, part, server] : banks) {
        placement.banks.at(cell) = {table, part, server, std::ranges::count(dedicated, table) > 0};
        placement.any_dedicated |= placement.banks[cell].dedicated;
    }
    return placement;
}

std::vector<BankRow> banks_of(const Annealer& annealer) {
    std::vector<BankRow> rows;
    for (Cell cell = 0; cell < kCells; ++cell) {
        const auto [table, part, server, dedicated] = annealer.plan().placement.banks[cell];
        if (table != kNone) rows.emplace_back(cell, table, part, server);
    }
    return rows;
}

// A node's events in order, as (block, atom, value, from, to): an atom or else a hop.
std::vector<std::array<int, 5>> schedule_of(const Annealer& annealer, Cell cell) {
    std::vector<std::array<int, 5>> rows;
    for (const int index : annealer.plan().schedules[cell]) {
        const Event& event = annealer.plan().events[index];
        rows.push_back(
            {event.block, event.value == kNone ? index : kNone, event.value, event.from, event.to});
    }
    return rows;
}

// (origin, start, words as (opcodes, value), bases of tables, A, B, cells on the stack)
py::tuple code_of(Annealer& annealer, Cell cell) {
    const NodeImage image = annealer.image(cell);
    std::vector<std::pair<Numbers, int>> words;
    for (const Word& word : image.code) {
        Numbers& opcodes = words.emplace_back(Numbers{}, word.value).first;
        for (int slot = 0; slot < word.used; ++slot) {
            opcodes.push_back(static_cast<int>(word.slots[slot]));
        }
    }
    std::map<int, int> bases;
    for (const TableSite& site : image.sites) bases[site.table] = site.base;
    return py::make_tuple(image.origin, image.start, words, bases, image.pointers.a,
                          image.pointers.b, image.stack_cells);
}

}  // namespace

PYBIND11_MODULE(_search, module) {
    using Unlocked = py::call_guard<py::gil_scoped_release>;
    module.def("geometric", &geometric);
    module.def("run_codegen", &run_pass);
    module.attr("MOST_RUNS") = kMostRuns;
    module.attr("WIDEST_BEND") = kWidestBend;

    py::class_<Problem>(module, "Problem")
        .def(py::init(&make_problem))
        .def("session_leaves", [](const Problem& problem) { return leaves_of(problem.session); })
        .def("block_leaves", [](const Problem& problem) { return leaves_of(problem.block); })
        .def("snippet_costs", [](const Problem& problem) {
            std::vector<std::pair<float, float>> costs;
            for (const Snippet& snippet : problem.snippets) {
                costs.emplace_back(snippet.words, snippet.time);
            }
            return costs;
        });
    py::class_<Placement>(module, "Placement").def(py::init(&make_placement));
    py::class_<Tuning>(module, "Tuning").def(py::init(&make_tuning));
    py::class_<Score>(module, "Score")
        .def_readonly("latency", &Score::latency)
        .def_readonly("nodes", &Score::nodes)
        .def_readonly("words", &Score::words)
        .def_readonly("overflow", &Score::overflow);

    py::class_<GlobalPlacer>(module, "GlobalPlacer")
        .def(py::init<const Problem&, const Tuning&, Placement, Stretches, uint64_t>(),
             py::keep_alive<1, 2>())
        .def(
            "run",
            [](GlobalPlacer& placer, int64_t work, double temperature, double overflow_price,
               double word_price, double time_price, double capacity, double node_price,
               bool moves_tables) {
                placer.run({work, temperature, overflow_price, word_price, time_price, capacity,
                            node_price, moves_tables});
            },
            Unlocked())
        .def("placement", &GlobalPlacer::placement);

    py::class_<Annealer>(module, "Annealer")
        .def(
            "run",
            [](Annealer& annealer, int64_t work, double temperature, double overflow_price,
               double word_price, double blur, double node_price, bool estimated) {
                annealer.run(
                    {work, temperature, overflow_price, word_price, blur, node_price, estimated});
            },
            Unlocked())
        .def("limit_nodes", &Annealer::limit_nodes)
        .def("update_history", &Annealer::update_history)
        .def("hosts",
             [](const Annealer& annealer) {
                 return std::pair(annealer.plan().placement.host, annealer.plan().placement.drain);
             })
        .def("goal", &Annealer::goal)
        .def("record",
             [](const Annealer& annealer) {
                 const auto [events, stacked, hints] =
                     record_of(annealer.problem(), annealer.plan());
                 return std::tuple(events, stacked, hints);
             })
        .def("recall_best", &Annealer::recall_best)
        .def("score", &Annealer::score)
        .def("fits", [](const Annealer& annealer) { return annealer.fits(annealer.score()); })
        .def("excess", [](const Annealer& annealer) { return annealer.excess(annealer.score()); })
        .def("words", &Annealer::words)
        .def("banks", &banks_of)
        .def("node_schedule", &schedule_of)
        .def("code", &code_of);

    module.def("route", &Annealer::route, py::keep_alive<0, 1>(), Unlocked());
    module.def(
        "construct",
        [](const Problem& problem, const Tuning& tuning, const Placement& wish, uint64_t seed) {
            const py::gil_scoped_release unlocked;
            const std::optional<ChipPlan> plan = construct(problem, tuning, wish, seed);
            return plan ? std::make_unique<Annealer>(problem, tuning, *plan, seed) : nullptr;
        },
        py::keep_alive<0, 1>());
    module.def(
        "restore",
        [](const Problem& problem, const Tuning& tuning, const Placement& placement,
           std::vector<RecordedEvent> events, Numbers stacked, Numbers hints, uint64_t seed) {
            const ChipPlan plan = plan_of(problem, tuning, placement, {events, stacked, hints});
            return std::make_unique<Annealer>(problem, tuning, plan, seed);
        },
        py::keep_alive<0, 1>());
}
