"""Every number that steers the search, in the order in which the search meets them.

None of these makes an image right or wrong, or changes the image of a stored layout. They were
found by measuring, as `benchmarks/tuning.py` does. Facts of the machine are not here, nor is the
node compiler's choice of code, on which stored layouts depend.

Units:
- *Seconds* are work, in what a typical core does in that time: no clock is ever read. A *rate* is
  seconds for each thousand atoms.
- Temperatures and prices are nanoseconds of the program's hottest block, unless said otherwise.
- A *load* is estimated nodes for each node of room.
- A `Ramp` goes from its first value to its last on a logarithmic scale, as annealing goes on.

`native/search/place/tuning.hpp` lists the fields that the native search reads.
"""

from dataclasses import dataclass

from dfc.compiler.target.options import Effort

Ramp = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Budget:
    """What one `--effort` may spend."""

    largest: float  # words; a larger rolling is a last resort
    generations: int  # of candidates, to start with
    entrants: int
    first_rate: float  # for each entrant of the first round
    final_rate: float  # for each of two finalists; with 0 the first round is the only one
    least: float  # thousands of atoms that a smaller program is given the time for
    longest: float  # seconds for one search, however large the program
    fitting_rounds: int  # of further starts, when no plan fits


@dataclass(frozen=True, slots=True)
class Budgets:
    quick: Budget = Budget(2500, 2, 1, 3, 0, 0, 6, 3)
    normal: Budget = Budget(7000, 3, 6, 7, 45, 0.25, 24, 3)
    high: Budget = Budget(9000, 4, 10, 20, 150, 0.3, 120, 6)


@dataclass(frozen=True, slots=True)
class Instances:
    """How much room to try: `instances.py` and `tiles.py`."""

    generations: int = 3  # of candidates, from which the least nodes are estimated
    growth: float = 1.2  # of the limit on nodes, after a search that did not fit
    luckiest: float = 0.85  # of the least nodes; with fewer no search is worth starting
    enough: int = 3  # times the least nodes; more make an instance little faster
    enough_extra: int = 6  # nodes on top of that
    cramped: float = 2  # times the least nodes, under which a tile gets the smallest candidates
    tile_spare: float = 1.25  # times the least area, that a tile may have
    tile_aspect: int = 3  # routes in a thinner tile are long, and its tables are in their way
    solver_work: float = 0.3  # in the solver's own deterministic seconds


@dataclass(frozen=True, slots=True)
class Ranking:
    """The estimated cost of a variant, and its size weight: `variants.py`."""

    # Unless --max-nodes says how many there are to spend, a program keeps to a third of the chip
    # where it can, and takes more only if that makes it a quarter faster.
    preferred_nodes: int = 48
    sprawl_cost: float = 0.22
    # Outlining and patience make real code smaller than the estimate, and speed makes it larger.
    fast_load: float = 0.74  # up to here, there is room for a fast layout
    snug_load: float = 0.9  # from here, size comes first
    likely_load: float = 1.15  # and from here a fit is ever less likely
    hopeless_load: float = 1.45
    risk: float = 4  # how fast the cost grows with the load past `likely_load`
    distance_cost: float = 0.008  # of the goal, for each node that makes the routes longer
    hard_to_search: float = 3000  # atoms, at which a plan comes out twice as slow as it might
    fixed_atoms: int = 20  # that any program counts as having, for its budget
    kinship_cost: float = 0.08  # for each better variant of the same family
    far_faster: float = 0.7  # times the best entrant's goal, for a large variant to enter too
    busy_table: int = 12  # lookups; fewer do not repay the words that a dedicated server wastes
    stage_nodes: float = 12  # of a pipeline
    # Below `snug_load` the size weight is slope * load - offset, from 1 up to a limit.
    size_weight_slope: float = 6
    size_weight_offset: float = 2.5
    most_roomy_size_weight: float = 2.5
    most_pipeline_size_weight: float = 1.5
    snug_size_weight: float = 4
    # Where a fit is all that is wanted:
    smallest: int = 4  # candidates
    block_nodes: float = 0.25  # for the control and pointers that the estimate leaves out
    copies_after: float = 1.5  # times the estimate; nodes past this may hold copies of tables
    copies_share: float = 0.125  # of the room, at most


@dataclass(frozen=True, slots=True)
class Rounds:
    """Who gets how much of the portfolio search: `portfolio.py`."""

    construction_rate: float = 0.4  # of global placement, for the plan that fits by construction
    construction_room: float = 2  # times the estimate, without which that is not tried
    cramped_patience: float = 2  # times the work, where size comes first
    outclassed: float = 1.5  # times the best estimated cost, past which a variant does not enter
    round_seconds: float = 1.7  # times the budget's `longest`, for all entrants together
    close: float = 0.08  # in cost, for a runner-up to be in the second round
    second_round_divisor: float = 3  # of the work of the final round
    excess_cost: float = 30  # of a plan, if all its words were over
    # Rounds for a fit. Each has the work of the first times its number.
    least_fitting_rate: float = 12
    fitting_patience: float = 4  # times the budget's `first_rate`, if that is more
    fitting_extra_seconds: float = 0.5
    longest_fitting_seconds: float = 22  # or half the budget's `longest`, if that is more
    near_share: float = 0.1  # a miss goes on if it is over by this share of its words
    near_words: float = 40  # and these, both shrinking with each round
    small_load: float = 0.2  # under this, a miss was for want of long routes
    middling_load: float = 0.7  # and under this it may have been


@dataclass(frozen=True, slots=True)
class InitialPlacement:
    """`place.py` and `pipeline.py`."""

    most_clusters: int = 6
    words_per_cluster: float = 150
    most_traffic: int = 8  # the runs of a block that count towards a wire's weight
    traffic_per_cost: int = 16  # for a wire to cost as much as a server's distance from the host
    spare_nodes: int = 6  # in the first model, over what atoms and tables need
    leeway: float = 1.3  # times the limit on nodes, that annealing may spread over
    solver_work: float = 0.01  # in the solver's own deterministic seconds
    patience: float = 100  # times that, before giving up on finding any placement
    track_slack: float = 1.2  # times the least nodes, for a pipeline
    track_leeway: float = 1.2  # columns by which an atom may stray from its place on it
    fewest_atoms: int = 4  # for a node of it; spread thinner, they spend their time on transfers


@dataclass(frozen=True, slots=True)
class Work:
    """What a second buys."""

    stages: int = 40  # of each kind of annealing
    global_per_second: int = 12_000_000  # nodes looked at
    detailed_per_second: int = 450_000_000  # units of about what timing one hop takes
    move_work: int = 1000  # in those units
    step_work: int = 100  # to compile a step of a node
    estimated_step_work: int = 14
    outline_work: int = 10  # for each token searched


@dataclass(frozen=True, slots=True)
class GlobalPlacement:
    """Its annealing schedule: `search.py`. `w` is the size weight."""

    share: float = 0.25  # of a search's work
    # Of the goal. More than detailed placement pays, since a compact layout has short routes in
    # ways that global placement cannot see.
    node_price: float = 0.008
    fill: float = 56  # words planned for a node, which leaves some for what it cannot see
    construction_fill: float = 0.7  # times that
    first_temperature: float = 20  # times 1 + w
    last_temperature: float = 0.7  # times w
    overflow_price: Ramp = (3, 12)
    overflow_weight: float = 0.8  # times w, which scales that price if it is over 1
    word_price: float = 1.1  # times w
    # From this size weight on, a search looks for a fit first, and for speed only after.
    cramped_from: float = 3
    cramped_fill: float = 60  # outlining will have to do the rest
    cramped_temperature: Ramp = (30, 2)
    cramped_overflow_price: Ramp = (1, 2)
    cramped_word_price: float = 4
    cramped_time_price: float = 0.05
    # Tables that wander while all is hot end up in the way, which takes room to get round.
    cramped_tables_move_after: float = 0.45


@dataclass(frozen=True, slots=True)
class GlobalCosts:
    """What global placement takes things to cost, shuffling and register loads included."""

    atom_shuffle_words: float = 0.4
    access_words: float = 1.2  # to a variable
    port_words: float = 1.1  # at the end of a route
    relay_words: float = 1.9
    host_relay_words: float = 0.9  # runs of these become loops
    control_words: float = 2.5  # for each block that a node has work in
    session_words: float = 6  # for a node that must read the flag
    detour_words: float = 2  # of overflow, for a straight route through a bank
    surplus_node_words: int = 30  # of overflow, for a node past the limit
    far_over_words: float = 32  # the overflow whose price is double
    crowded_atom_words: float = 2  # more for each atom in a node that is that far over
    off_track_time: float = 100  # for each column by which an atom leaves its part of a pipeline
    port_time: float = 8  # that a transfer keeps a node busy
    idle_share: float = 0.8  # of a phase, that a node can work without delaying anything


@dataclass(frozen=True, slots=True)
class Criticality:
    """How global placement finds what the goal waits for."""

    # Of a loop, the first turns find its rhythm, one stands for the rest, and the last leads out.
    unrolled_turns: int = 4
    typical_turn: int = 2
    most_unrolled_atoms: int = 60_000  # past this, loops get one turn
    softness: float = 16  # an input this many nanoseconds before the latest counts for a third
    least_criticality: float = 0.6  # since any transfer holds up the nodes that it passes
    inertia: float = 0.7  # the share of the old criticality that an update keeps
    least_hot_share: float = 0.04  # of the time, for contention in a loop to be modelled
    most_parallelism: float = 24
    overrun_weight: float = 4  # of contention


@dataclass(frozen=True, slots=True)
class Construction:
    """The plan that fits by construction."""

    atom_fill: int = 46  # words; the rest is kept for routes that enter, leave and cross a node
    reserve_step: int = 9  # more words kept in the nodes that were in a failed attempt's way
    attempts: int = 24
    owed_words: int = 3  # kept for each atom that must later join its group
    routings: int = 3  # tried for one atom on one node
    last_routings: int = 60  # if it has no other node to go to


@dataclass(frozen=True, slots=True)
class DetailedPlacement:
    """Its annealing schedule where speed comes first: `search.py`."""

    node_price: float = 0.001  # a node is worth using if it saves this share of the goal
    extension_warmth: float = 0.6  # times the usual heat, as the final round starts
    # On estimated code. Heat frees a plan from its start, but a large one cannot settle again.
    estimated_share: float = 0.6  # of the work
    heat_per_effort: float = 150  # for each second and atom
    least_heat: float = 3
    most_heat: float = 9
    last_heat: float = 0.5
    estimated_blur: Ramp = (80, 20)  # nanoseconds within which a path is nearly critical
    first_overflow: float = 0.05  # of the words, that is allowed as it starts
    last_overflow: float = 0.005
    # On exact code.
    exact_heat: float = 1
    exact_cooling: float = 10  # the first temperature over the last
    exact_blur: Ramp = (20, 10)
    allowed_words: int = 20  # of overflow as it starts, at least
    fits_by: float = 0.5  # the share of the work after which none is allowed
    # The price of a word of overflow rises while there is more than is allowed, and else falls.
    least_price: float = 2
    least_price_growth: float = 8  # by the end of exact code
    most_price: float = 600
    price_rise: float = 1.4
    price_fall: float = 0.8
    price_per_heat: float = 60  # it takes heat to get past a full node
    word_price: float = 0.05  # of any word, times the square of the size weight
    price_per_word_price: float = 250  # and more, as overflow grows dear
    # A near miss is worth more work than a new start would take.
    near_words: float = 30
    near_share: float = 0.01  # of its words, on top of those


@dataclass(frozen=True, slots=True)
class Fitting:
    """Detailed placement where size comes first: `search.py`. Heat and prices are in words."""

    word: float = 100  # the price of one, in nanoseconds
    blur: float = 15  # nanoseconds
    estimated_share: float = 0.25  # of a search's work
    estimated_heat: Ramp = (2, 0.4)
    estimated_overflow_price: Ramp = (0.6, 1.2)
    exact_heat: Ramp = (0.55, 0.15)
    exact_overflow_price: Ramp = (1.3, 8)
    exact_share: float = 0.25  # of the work on a miss in a later round; the rest negotiates
    # Negotiation, for a near miss.
    near_words: float = 10
    near_share: float = 0.05  # of its words, on top of those
    negotiation_patience: float = 1.5  # times the work of annealing on exact code
    negotiation_heat: float = 0.2
    negotiation_overflow_price: float = 0.6
    negotiation_word_price: float = 0.2
    history_rate: float = 0.06  # of work between updates of the history costs
    history_growth: float = 1
    history_fading: float = 0.04
    history_until: float = 0.9  # then overflow settles, so that misses can be compared
    # Then for speed, once it fits.
    speed_share: float = 0.2  # of the work, at least
    speed_heat: float = 4  # nanoseconds
    speed_overflow_price: float = 0.4
    speed_allowed_words: int = 6


@dataclass(frozen=True, slots=True)
class Moves:
    """What annealing tries."""

    # In a thousand moves of global placement. The rest move groups of atoms.
    global_turns: int = 100  # of a route's corner
    global_exchanges: int = 15  # of two nodes' atoms
    global_table_moves: int = 20
    largest_cluster: int = 8  # of groups that move together, in either placement
    # The weights of the moves of detailed placement.
    atom_moves: int = 34
    atom_swaps: int = 4
    node_moves: int = 1
    bank_moves: int = 1
    reorderings: int = 32
    reroutings: int = 16
    hint_flips: int = 22  # on exact code only
    crowded_share: float = 0.5  # of the moves, for nodes that overflow
    critical_share: float = 0.65  # of the others, for the critical path
    most_atom_weight: int = 4  # how much more often an atom of a loop is picked
    careful_share: float = 0.8  # of new routes, that look for a time when they harm nobody


@dataclass(frozen=True, slots=True)
class Routing:
    """Costs are in hops."""

    idle_node_cost: float = 0.4  # for waking one that has no code yet
    roomy_words: int = 54
    crowded_word_cost: float = 0.15  # for each word of a node past those
    most_crowded_words: int = 20
    cost_noise: float = 0.6
    heuristic_weight: float = 1.3  # of A*
    hop_time: float = 9  # nanoseconds between the hops of a new route
    careful_attempts: int = 6
    most_turn_taking_rounds: int = 50  # to put the lookups of dedicated servers in order


@dataclass(frozen=True, slots=True)
class Evaluation:
    """How detailed placement scores a plan."""

    timed_turns: int = 3  # by then a loop has its rhythm, and the rest are taken to last as long
    most_timed_blocks: int = 1000  # for one loop, unless the program itself is longer
    first_overflow_weight: float = 8  # of the share of words over, among the first schedules
    # Overflow costs more as it grows, or it would gather in one node, from which no move frees it.
    doubling_overflow: float = 10
    least_surplus_price: float = 30  # of a tenth of a node too many
    # Of work when time is the goal, and of time when work is: either hampers later moves.
    minor_weight: float = 0.1
    # The stages of a pipeline all bear on its period, as parallel paths do on a latency.
    nodes_per_pipeline_stage: float = 10
    largest_gain: float = 0.05  # of the goal in one move, so a larger loss needs no timing
    nearly_late: float = 12  # nanoseconds within which either end may be on the critical path
    nearly_slowest: float = 0.25  # of the longest span, within which a node may be critical
    moves_between_retimings: int = 24  # that are kept
    estimated_moves_between_retimings: int = 72


@dataclass(frozen=True, slots=True)
class CodeEstimates:
    """A node's code, before it is compiled. Times are nanoseconds, with their share of fetches."""

    stack_op_time: float = 2.4
    after_transfer_time: float = 1.6
    after_snippet_time: float = 0.9
    dig_time: float = 3.5  # for each value in the way
    ram_time: float = 16
    point_time: float = 9  # to load A or B
    variable_time: float = 1.5
    block_time: float = 6
    shuffle_words_per_time: float = 1 / 7
    transfer_words: float = 0.37
    point_words: float = 1.6
    variable_words: float = 0.6
    block_words: float = 2.8
    flag_words: float = 1
    stream_words: float = 1.5  # for all of a node that only passes words on
    shared_snippet_words: float = 7  # a larger one is called, once its node is short of room
    snippet_call_words: float = 1.5
    # A node's estimate is scaled by what its exact code last came to.
    least_scale: float = 0.6
    most_scale: float = 1.4
    scale_damping_words: float = 20  # since a small node says little


@dataclass(frozen=True, slots=True)
class Tuning:
    budgets: Budgets = Budgets()
    instances: Instances = Instances()
    ranking: Ranking = Ranking()
    rounds: Rounds = Rounds()
    initial_placement: InitialPlacement = InitialPlacement()
    work: Work = Work()
    global_placement: GlobalPlacement = GlobalPlacement()
    global_costs: GlobalCosts = GlobalCosts()
    criticality: Criticality = Criticality()
    construction: Construction = Construction()
    detailed_placement: DetailedPlacement = DetailedPlacement()
    fitting: Fitting = Fitting()
    moves: Moves = Moves()
    routing: Routing = Routing()
    evaluation: Evaluation = Evaluation()
    code_estimates: CodeEstimates = CodeEstimates()

    def budget(self, effort: Effort) -> Budget:
        budgets = self.budgets
        return {"quick": budgets.quick, "normal": budgets.normal, "high": budgets.high}[effort]

    def is_cramped(self, size_weight: float) -> bool:
        return size_weight >= self.global_placement.cramped_from


TUNING = Tuning()
