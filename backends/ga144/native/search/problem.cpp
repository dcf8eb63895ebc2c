#include "problem.hpp"

#include <algorithm>

#include "pack.hpp"

namespace search {

namespace {

template <typename T>
void make_room(std::vector<T>& items, int index) {
    if (index >= std::ssize(items)) items.resize(index + 1);
}

}  // namespace

void Problem::prepare() {
    for (Snippet& snippet : snippets) {
        for (const auto [op, argument] : snippet.code) {
            snippet.clobbers_a |= op == Op::SetA;
            snippet.addresses |= op == Op::ReadTable || op == Op::WriteTable ||
                                 op == Op::ReadBank || op == Op::WriteBank;
        }
        measure(snippet);
    }
    runs.assign(1, 2);
    for (const auto* part : {&session, &block}) {
        for (const int index : *part) {
            make_room(runs, index);
            ++runs[index];
        }
    }
    in_session.assign(runs.size(), false);
    for (const int index : session) in_session[index] = true;

    for (int index = 0; index < std::ssize(atoms); ++index) {
        const Atom& atom = atoms[index];
        for (const int value : atom.outputs) {
            make_room(producer, value);
            make_room(consumers, value);
            producer[value] = index;
        }
        for (const int value : atom.inputs) consumers[value].push_back(index);
        for (const int earlier : atom.after) atoms[earlier].before.push_back(index);
        make_room(groups, atom.group);
        groups[atom.group].push_back(index);
        if (atom.role == Role::Read || atom.role == Role::Write) {
            variables = std::max(variables, atom.subject + 1);
        }
    }
}

}  // namespace search
