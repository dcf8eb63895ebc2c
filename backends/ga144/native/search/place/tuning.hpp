// The fields of `mapper/tuning.py` that the native search reads. Their values and meanings are
// there, and only there.
#pragma once

#include <cstddef>
#include <cstdint>

// X(group, type, field)
#define SEARCH_TUNING(X)                                  \
    X(global_costs, float, atom_shuffle_words)            \
    X(global_costs, float, access_words)                  \
    X(global_costs, float, port_words)                    \
    X(global_costs, float, relay_words)                   \
    X(global_costs, float, host_relay_words)              \
    X(global_costs, float, control_words)                 \
    X(global_costs, float, session_words)                 \
    X(global_costs, float, detour_words)                  \
    X(global_costs, float, off_track_time)                \
    X(global_costs, float, port_time)                     \
    X(global_costs, float, idle_share)                    \
    X(global_costs, float, crowded_atom_words)            \
    X(global_costs, float, far_over_words)                \
    X(global_costs, int, surplus_node_words)              \
    X(moves, int, global_turns)                           \
    X(moves, int, global_exchanges)                       \
    X(moves, int, global_table_moves)                     \
    X(moves, int, most_atom_weight)                       \
    X(moves, double, critical_share)                      \
    X(moves, size_t, largest_cluster)                     \
    X(moves, double, careful_share)                       \
    X(moves, double, crowded_share)                       \
    X(moves, int, atom_moves)                             \
    X(moves, int, atom_swaps)                             \
    X(moves, int, node_moves)                             \
    X(moves, int, bank_moves)                             \
    X(moves, int, reorderings)                            \
    X(moves, int, reroutings)                             \
    X(moves, int, hint_flips)                             \
    X(code_estimates, float, shared_snippet_words)        \
    X(code_estimates, float, snippet_call_words)          \
    X(code_estimates, float, stack_op_time)               \
    X(code_estimates, float, after_transfer_time)         \
    X(code_estimates, float, after_snippet_time)          \
    X(code_estimates, float, dig_time)                    \
    X(code_estimates, float, ram_time)                    \
    X(code_estimates, float, point_time)                  \
    X(code_estimates, float, variable_time)               \
    X(code_estimates, float, block_time)                  \
    X(code_estimates, float, shuffle_words_per_time)      \
    X(code_estimates, float, transfer_words)              \
    X(code_estimates, float, point_words)                 \
    X(code_estimates, float, variable_words)              \
    X(code_estimates, float, block_words)                 \
    X(code_estimates, float, flag_words)                  \
    X(code_estimates, float, stream_words)                \
    X(code_estimates, float, scale_damping_words)         \
    X(code_estimates, float, least_scale)                 \
    X(code_estimates, float, most_scale)                  \
    X(criticality, int, unrolled_turns)                   \
    X(criticality, int, typical_turn)                     \
    X(criticality, size_t, most_unrolled_atoms)           \
    X(criticality, double, softness)                      \
    X(criticality, double, least_criticality)             \
    X(criticality, double, inertia)                       \
    X(criticality, double, least_hot_share)               \
    X(criticality, double, most_parallelism)              \
    X(criticality, double, overrun_weight)                \
    X(evaluation, int, timed_turns)                       \
    X(evaluation, int64_t, most_timed_blocks)             \
    X(evaluation, float, doubling_overflow)               \
    X(evaluation, double, nearly_late)                    \
    X(evaluation, double, nearly_slowest)                 \
    X(evaluation, int, moves_between_retimings)           \
    X(evaluation, double, minor_weight)                   \
    X(evaluation, double, least_surplus_price)            \
    X(evaluation, double, nodes_per_pipeline_stage)       \
    X(evaluation, double, largest_gain)                   \
    X(evaluation, double, first_overflow_weight)          \
    X(evaluation, int, estimated_moves_between_retimings) \
    X(work, int, step_work)                               \
    X(work, int, estimated_step_work)                     \
    X(work, int, outline_work)                            \
    X(work, int, move_work)                               \
    X(routing, double, hop_time)                          \
    X(routing, int, roomy_words)                          \
    X(routing, int, most_turn_taking_rounds)              \
    X(routing, int, careful_attempts)                     \
    X(routing, float, idle_node_cost)                     \
    X(routing, float, crowded_word_cost)                  \
    X(routing, int, most_crowded_words)                   \
    X(routing, double, cost_noise)                        \
    X(routing, float, heuristic_weight)                   \
    X(construction, int, atom_fill)                       \
    X(construction, int, reserve_step)                    \
    X(construction, int, attempts)                        \
    X(construction, int, owed_words)                      \
    X(construction, int, routings)                        \
    X(construction, int, last_routings)

namespace search {

struct Tuning {
#define SEARCH_DECLARE(group, type, field) type field;
    SEARCH_TUNING(SEARCH_DECLARE)
#undef SEARCH_DECLARE
};

}  // namespace search
