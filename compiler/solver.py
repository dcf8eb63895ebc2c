"""CP-SAT as every back end must set it up. Importing it takes half a second."""

from ortools.sat.python import cp_model


def repeatable_solver(work: float, seed: int) -> cp_model.CpSolver:
    """Budget work, not seconds, on one worker: a clock or a race would let the same source compile
    to different code on a busier machine."""
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_deterministic_time = work
    solver.parameters.random_seed = seed % (1 << 31)
    # Otherwise Ctrl-C would only cut this search short, and the compile would go on.
    solver.parameters.catch_sigint_signal = False
    return solver
