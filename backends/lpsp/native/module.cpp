// The Python face of the simulator. Whatever it uses as an index or a divisor is checked here.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <bitset>

#include "processor.hpp"

namespace py = pybind11;

namespace lpsp {
namespace {

int number(py::handle object, const char* name, int low, int high) {
    const auto value = object.attr(name).cast<int64_t>();
    if (value < low || value > high) throw py::value_error(std::string(name) + " is out of range");
    return static_cast<int>(value);
}

Machine to_machine(py::handle machine) {
    constexpr int kLongestPeriod = 1'000'000;
    std::vector<RegionPlan> regions;
    std::bitset<kUnits> placed;
    for (py::handle region : machine.attr("regions")) {
        regions.push_back({number(region, "period_ps", 1, kLongestPeriod),
                           region.attr("units").cast<std::vector<int>>()});
        if (regions.back().units.empty()) throw py::value_error("a region is empty");
        for (int unit : regions.back().units) {
            if (placed.test(unit)) throw py::value_error("a unit is in two regions");
            placed.set(unit);
        }
    }
    if (!placed.all()) throw py::value_error("a unit is in no region");
    return {regions,
            number(machine, "issue_period_ps", 1, kLongestPeriod),
            number(machine, "global_period_ps", 1, kLongestPeriod),
            number(machine, "nesting", 0, 64),
            number(machine, "local_results", 1, 64),
            number(machine, "local_cycles", 0, 64),
            number(machine, "global_results", 1, 64),
            number(machine, "crossing_cycles", 1, 64),
            number(machine, "entries", 1, kMaxEntries),
            number(machine, "memory_words", 0, 1 << 16),
            number(machine, "sbox_entries", 0, 1 << 16)};
}

py::tuple to_python(Destination slot) { return py::make_tuple(slot.unit, slot.tag, slot.slot); }

py::list to_python(const std::vector<std::pair<int, Destination>>& results) {
    py::list list;
    for (const auto& [sender, slot] : results) list.append(py::make_tuple(sender, to_python(slot)));
    return list;
}

py::dict to_python(const Fault& fault, const Remains& left) {
    static constexpr const char* kKinds[] = {"stuck", "overtook", "address"};
    py::list promised;
    for (Destination slot : left.promised) promised.append(to_python(slot));
    using namespace py::literals;
    return py::dict("kind"_a = kKinds[fault.kind], "command"_a = fault.command,
                    "slot"_a = to_python(fault.slot), "overtaken"_a = fault.overtaken,
                    "waiting"_a = left.waiting, "held"_a = to_python(left.held),
                    "stored"_a = to_python(left.stored), "promised"_a = promised);
}

py::object run(Processor& processor, uint32_t start, int arbitration, size_t timeline_limit) {
    const auto poll = [] {
        if (PyErr_CheckSignals()) throw py::error_already_set();
    };
    try {
        return py::cast(
            processor.run(start, static_cast<Arbitration>(arbitration), timeline_limit, poll));
    } catch (const Fault& fault) {
        return to_python(fault, processor.remains());
    }
}

template <class T>
py::bytes bytes_of(const std::vector<T>& items) {
    return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

}  // namespace

PYBIND11_MODULE(_simulator, module) {
    py::class_<Report>(module, "Report", py::module_local())
        .def_readonly("time", &Report::time)
        .def_readonly("commands", &Report::commands)
        .def_readonly("deliveries", &Report::deliveries)
        .def_readonly("crossings", &Report::crossings)
        .def_readonly("firings", &Report::firings)
        .def_readonly("busy", &Report::busy)
        .def_property_readonly("timeline",
                               [](const Report& report) { return bytes_of(report.timeline); });

    py::class_<Processor>(module, "Processor", py::module_local())
        .def(py::init([](py::handle machine, const py::bytes& store, uint64_t seed) {
            return std::make_unique<Processor>(to_machine(machine), std::string_view(store), seed);
        }))
        .def("run", &run)
        .def("meter",
             [](Processor& self, bool distance) {
                 self.meter(distance ? Model::kDistance : Model::kWeight);
             })
        .def("restart", &Processor::restart)
        .def("trace",
             [](const Processor& self) {
                 return py::make_tuple(bytes_of(self.steps.levels), bytes_of(self.steps.times));
             })
        .def("step_commands", [](const Processor& self) { return self.steps.commands; })
        .def("read", [](const Processor& self, size_t address) { return self.memory.at(address); })
        .def("write",
             [](Processor& self, size_t address, uint32_t word) { self.memory.at(address) = word; })
        .def("write_sbox",
             [](Processor& self, size_t address, uint8_t entry) { self.sbox.at(address) = entry; });
}

}  // namespace lpsp
