// The Python face of the simulator and the prover. Whatever they use as an index is checked here.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <bitset>

#include "board.hpp"
#include "prover.hpp"
#include "simulator.hpp"
#include "tracer.hpp"

namespace py = pybind11;

namespace ga144 {
namespace {

void require(bool holds, const char* what) {
    if (!holds) throw py::value_error(what);
}

template <class T>
T field(py::handle object, const char* name) {
    return object.attr(name).cast<T>();
}

std::vector<uint32_t> words_in(py::handle node, const char* name) {
    auto words = field<std::vector<uint32_t>>(node, name);
    require(words.size() <= kRamWords, "too many words");
    for (uint32_t word : words) require(word <= kWordMask, "a word has over 18 bits");
    return words;
}

NodeImage to_node(Site site, py::handle node) {
    NodeImage image{site,
                    words_in(node, "ram"),
                    field<uint32_t>(node, "p"),
                    field<std::optional<uint32_t>>(node, "a"),
                    field<std::optional<uint32_t>>(node, "b"),
                    words_in(node, "stack"),
                    words_in(node, "rstack")};
    require(image.p <= kPMask && image.a <= kWordMask && image.b <= kAddressMask,
            "a register is out of range");
    return image;
}

Port port_between(Site site, Site neighbour) {
    for (Port port : kPorts) {
        if (neighbour != kNowhere && beyond(site, port) == neighbour) return port;
    }
    throw py::value_error("a host's partner is not its neighbour");
}

std::vector<Transfer> transfers_in(Site site, py::handle host, const char* name) {
    std::vector<Transfer> transfers;
    for (py::handle item : host.attr(name)) {
        const Transfer transfer{port_between(site, site_of(field<int>(item, "neighbour"))),
                                field<bool>(item, "inbound"),
                                field<std::optional<uint32_t>>(item, "value"),
                                field<int>(item, "width")};
        require(transfer.constant <= kWordMask && transfer.width >= 0 && transfer.width <= 18,
                "a transfer has over 18 bits");
        transfers.push_back(transfer);
    }
    return transfers;
}

Program to_program(py::handle image) {
    std::bitset<kSites> taken;
    const auto claim = [&](int number) {
        const Site site = site_of(number);
        require(site != kNowhere && !taken[site], "a node is off the chip or listed twice");
        taken.set(site);
        return site;
    };
    Program program;
    const py::object nodes = image.attr("nodes");
    // Sorted, so that the noise a node gets does not depend on the order of a mapping.
    for (py::handle number : py::module_::import("builtins").attr("sorted")(nodes)) {
        program.nodes.push_back(to_node(claim(number.cast<int>()), py::object(nodes[number])));
    }
    for (py::handle instance : image.attr("instances")) {
        for (py::handle host : instance) {
            const Site site = claim(field<int>(host, "node"));
            program.hosts.push_back(
                {site, transfers_in(site, host, "session"), transfers_in(site, host, "block")});
        }
    }
    return program;
}

void poll_signals() {
    const py::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

Outcome simulate_image(py::handle image, const std::vector<std::pair<bool, bool>>& phases,
                       std::vector<std::vector<uint32_t>> feeds, uint64_t seed, uint64_t budget,
                       bool trace, bool in_time_order, const std::vector<Interval>& windows) {
    const Program program = to_program(image);
    Job job{{}, std::move(feeds), seed, budget, trace, in_time_order, {}};
    for (const auto& [start, end] : windows) {
        require(0 <= start && start <= end, "a window ends before it starts");
        job.windows.push_back({start, end});
    }
    for (const auto& [session, waits] : phases) job.phases.push_back({session, waits});
    const py::gil_scoped_release unlock;
    return simulate(program, job, poll_signals);
}

std::unique_ptr<OpenChip> open_chip(py::handle image, uint64_t seed, uint64_t budget) {
    return std::make_unique<OpenChip>(to_program(image), seed, budget, poll_signals);
}

Outcome run_open_chip(OpenChip& chip, const std::vector<bool>& sessions,
                      std::vector<std::vector<uint32_t>> feeds) {
    std::vector<Phase> phases;
    for (bool session : sessions) phases.push_back({session, false});
    const py::gil_scoped_release unlock;
    return chip.run(std::move(phases), std::move(feeds));
}

std::unique_ptr<Tracer> make_tracer(py::handle image, bool distance, uint64_t budget) {
    const Model model = distance ? Model::Distance : Model::Weight;
    return std::make_unique<Tracer>(to_program(image), model, budget, poll_signals);
}

template <class T>
py::bytes bytes_of(const std::vector<T>& items) {
    return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

py::list steps_of(const Tracer& tracer) {
    const Survey& survey = tracer.steps();
    py::list steps;
    for (Site site = 0; site < kSites; ++site) {
        for (size_t i = survey.starts[site]; i < survey.starts[site + 1]; ++i) {
            const auto [origin, slot, op] = survey.instructions[i];
            steps.append(py::make_tuple(number_of(site), origin, slot, op));
        }
    }
    return steps;
}

py::list traces_of(Tracer& tracer, const std::vector<Tracer::Run>& runs) {
    py::list traces;
    tracer.trace(runs, [&](Outcome outcome, const std::vector<uint8_t>& levels) {
        traces.append(py::make_tuple(std::move(outcome), bytes_of(levels)));
    });
    return traces;
}

Findings prove_image(py::handle image, const std::vector<bool>& sessions, uint64_t budget) {
    const Program program = to_program(image);
    std::vector<Phase> phases;
    for (bool session : sessions) phases.push_back({session, true});
    const py::gil_scoped_release unlock;
    return prove(program, phases, budget, poll_signals);
}

py::list trace_of(const Outcome& outcome) {
    py::list writes;
    for (const Write& write : outcome.trace) {
        writes.append(py::make_tuple(write.time, write.source, write.target, write.value,
                                     write.source_waited, write.target_waited));
    }
    return writes;
}

py::dict bursts_of(const Profile& profile) {
    py::dict lanes;
    for (const auto& [node, bursts] : profile.bursts) {
        py::list lane;
        for (const auto& [start, end, awake, before] : bursts) {
            lane.append(py::make_tuple(start, end, awake, before.partner, before.write));
        }
        lanes[py::int_(node)] = lane;
    }
    return lanes;
}

py::list path_of(const Profile& profile) {
    py::list steps;
    for (const auto& [node, start, end] : profile.path)
        steps.append(py::make_tuple(node, start, end));
    return steps;
}

Site site_on_chip(int number) {
    require(site_of(number) != kNowhere, "a node is off the chip");
    return site_of(number);
}

Board make_board(int baud, const py::dict& nodes, uint64_t seed) {
    require(baud > 0, "the baud rate is not positive");
    Board board(baud, seed);
    for (const auto& [number, node] : nodes) {
        const auto io = field<std::optional<uint32_t>>(node, "io");
        require(io <= kWordMask, "a register is out of range");
        board.load(to_node(site_on_chip(number.cast<int>()), node), io);
    }
    return board;
}

void watch_board(Board& board, std::vector<int> stepped) {
    for (int& node : stepped) node = site_on_chip(node);
    board.watch(stepped);
}

py::list events_of(Board& board) {
    py::list events;
    for (const auto& [time, what, node, values] : board.take_events()) {
        events.append(py::make_tuple(time, static_cast<int>(what), node, values));
    }
    return events;
}

}  // namespace
}  // namespace ga144

PYBIND11_MODULE(_simulator, module) {
    using namespace ga144;
    py::class_<HostRecord>(module, "HostRecord")
        .def_readonly("received", &HostRecord::received)
        .def_readonly("phases", &HostRecord::phases);
    py::class_<Profile>(module, "Profile")
        .def_property_readonly("bursts", bursts_of)
        .def_readonly("waits", &Profile::waits)
        .def_readonly("traffic", &Profile::traffic)
        .def_readonly("grain", &Profile::grain)
        .def_property_readonly("path", path_of)
        .def_readonly("path_running", &Profile::path_running)
        .def_readonly("path_traffic", &Profile::path_traffic);
    py::class_<Outcome>(module, "Outcome")
        .def_readonly("fault", &Outcome::fault)
        .def_readonly("hosts", &Outcome::hosts)
        .def_readonly("instructions", &Outcome::instructions)
        .def_readonly("awake", &Outcome::awake)
        .def_readonly("awake_when_idle", &Outcome::awake_when_idle)
        .def_readonly("profiles", &Outcome::profiles)
        .def_property_readonly("trace", trace_of);
    py::class_<OpenChip>(module, "OpenChip").def(py::init(&open_chip)).def("run", run_open_chip);
    py::class_<Tracer>(module, "Tracer")
        .def(py::init(&make_tracer))
        .def("survey", &Tracer::survey)
        .def("__len__", [](const Tracer& tracer) { return tracer.steps().times.size(); })
        .def("steps", steps_of)
        .def("times", [](const Tracer& tracer) { return bytes_of(tracer.steps().times); })
        .def("trace", traces_of)
        .def_property_readonly("in_lockstep", &Tracer::in_lockstep);
    py::class_<Findings>(module, "Findings")
        .def_readonly("faults", &Findings::faults)
        .def_readonly("unproved", &Findings::unproved);
    py::class_<Board>(module, "Board")
        .def(py::init(&make_board), py::arg("baud"), py::arg("nodes"), py::arg("seed"))
        .def("watch", watch_board)
        .def("send", &Board::send)
        .def("run", &Board::run, py::arg("work"), py::arg("until") = kNever)
        .def_property_readonly("time", &Board::time)
        .def_property_readonly("is_asleep", &Board::is_asleep)
        .def("take_received", [](Board& board) { return py::bytes(board.take_received()); })
        .def("take_faults", &Board::take_faults)
        .def("take_events", events_of);
    module.def("prove", prove_image, py::arg("image"), py::arg("sessions"), py::arg("budget"));
    module.def("simulate", simulate_image, py::arg("image"), py::arg("phases"), py::arg("feeds"),
               py::kw_only(), py::arg("seed"), py::arg("budget"), py::arg("trace"),
               py::arg("in_time_order"), py::arg("windows") = std::vector<Interval>());
}
