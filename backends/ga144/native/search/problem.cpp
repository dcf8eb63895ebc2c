#include "problem.hpp"

#include <algorithm>
#include <stdexcept>

namespace search {

namespace {

// Where only blocks count, a session should still not dawdle.
constexpr float kSessionShare = 0.03f;

template <typename T>
void make_room(std::vector<T>& items, int index) {
    if (index >= std::ssize(items)) items.resize(index + 1);
}

void count_runs(Problem& problem) {
    std::vector<int>& runs = problem.runs;
    runs.assign(1, 2);
    int total = 0;
    const auto count = [&](int block, int times) {
        if (block <= kFlagBlock) throw std::invalid_argument("blocks count from 1");
        if (times > kMostRuns - total) throw std::invalid_argument("blocks run too often");
        total += times;
        make_room(runs, block);
        runs[block] += times;
    };
    for_each_leaf(problem.block, count);
    const auto most = static_cast<float>(std::ranges::max(runs));
    std::vector<int> counted = runs;
    for_each_leaf(problem.session, count);
    counted.resize(runs.size());

    // A session's loop, however long, must not outweigh the blocks that the goal is about.
    const bool discounted = problem.goal != Goal::Latency;
    problem.in_session.assign(runs.size(), false);
    for_each_leaf(problem.session, [&](int block, int times) {
        problem.in_session[block] = problem.has_session = true;
        counted[block] += discounted ? 1 : times;
    });
    problem.weights.assign(counted.begin(), counted.end());
    if (!discounted) return;
    for_each_leaf(problem.session, [&](int block, int times) {
        problem.weights[block] -= 1 - std::min(kSessionShare * static_cast<float>(times), most);
    });
}

}  // namespace

void Problem::prepare() {
    for (Snippet& snippet : snippets) {
        for (const auto [op, argument] : snippet.code) {
            snippet.clobbers_a |= op == Op::SetA;
            snippet.addresses |= op == Op::ReadTable || op == Op::WriteTable ||
                                 op == Op::ReadBank || op == Op::WriteBank;
        }
        const std::vector<Instruction>& code = snippet.code;
        snippet.leads_with_literal =
            code.size() > 1 && code[0].op == Op::Literal &&
            (code[1].op == Op::Xor || code[1].op == Op::And || code[1].op == Op::Add);
    }
    count_runs(*this);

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
