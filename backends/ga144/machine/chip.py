"""The GA144's geometry. Node yxx is in row y, counted upwards, and column xx, rightwards."""

from collections.abc import Iterator

ROWS = 8
COLUMNS = 18
NODES = tuple(100 * row + column for row in range(ROWS) for column in range(COLUMNS))

SERIAL_NODE = 708
IO_NODES = (
    *(1, 7, 8, 9),
    *(100, 117, 200, 217, 300, 317, 417, 500, 517, 600, 617),
    *(701, 705, 708, 709, 713, 715, 717),
)

RAM_WORDS = 64
STACK_DEPTH = 10
RETURN_DEPTH = 9

RIGHT, DOWN, LEFT, UP = 0x1D5, 0x115, 0x175, 0x145
IO_REGISTER = 0x15D
PORT_NAMES = {RIGHT: "right", DOWN: "down", LEFT: "left", UP: "up"}


def is_node(node: int) -> bool:
    row, column = divmod(node, 100)
    return 0 <= row < ROWS and column < COLUMNS


def neighbours(node: int) -> tuple[int, ...]:
    """The two to four nodes that share a link with `node`, in ascending order."""
    return tuple(other for other in (node - 100, node - 1, node + 1, node + 100) if is_node(other))


def port_towards(node: int, neighbour: int) -> int:
    """The address of the link between two nodes, which is the same at both its ends."""
    if not is_node(node) or neighbour not in neighbours(node):
        raise ValueError(f"nodes {node:03} and {neighbour:03} are not neighbours")
    row, column = divmod(min(node, neighbour), 100)
    if abs(node - neighbour) == 1:
        return LEFT if column % 2 else RIGHT
    return UP if row % 2 else DOWN


def geometry_faults() -> Iterator[str]:
    """The self-test: yield each way in which this description contradicts the data book."""
    if len(set(NODES)) != 144 or len(set(IO_NODES)) != 22:
        yield "the chip has 144 nodes, 22 of them with pins"
    for node in NODES:
        row, column = divmod(node, 100)
        expected = {RIGHT, DOWN}
        expected |= {LEFT} if 0 < column < COLUMNS - 1 else set()
        expected |= {UP} if 0 < row < ROWS - 1 else set()
        if sorted(port_towards(node, other) for other in neighbours(node)) != sorted(expected):
            yield f"node {node:03} has the wrong ports"
        for other in neighbours(node):
            if port_towards(node, other) != port_towards(other, node):
                yield f"nodes {node:03} and {other:03} disagree about their link"
        if node in IO_NODES and len(expected) == len(PORT_NAMES):
            yield f"I/O node {node:03} is not on the edge"
