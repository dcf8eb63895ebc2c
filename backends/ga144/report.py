"""The HTML report of an image: its nodes and their listings, with the runs of `scenes.py`."""

from collections.abc import Iterator, Mapping, Sequence
from math import inf

from dfc.backends.ga144.machine.chip import (
    COLUMNS,
    PORT_NAMES,
    RAM_WORDS,
    ROWS,
    neighbours,
    port_towards,
)
from dfc.backends.ga144.machine.disassembler import mnemonics, rows, start_state
from dfc.backends.ga144.machine.ga_source import transfer_text
from dfc.backends.ga144.machine.image import Host, Image, Node
from dfc.backends.ga144.machine.rules import signature_of
from dfc.backends.ga144.machine.supply import TIME_RATIOS, supply_notes
from dfc.backends.ga144.scenes import Stretch, layer_weights, name_of, scene, stretches
from dfc.compiler.target.protocol import Subject
from dfc.plugin.report import Part, Place, Report, Row, html


def report_html(image: Image, volts: float, subject: Subject) -> str:
    cold_ps = round(1000 * subject.figures["cold_latency_ns"] / TIME_RATIOS[volts])
    runs = list(stretches(image, subject.session, cold_ps))
    hosts = {host.node: host for instance in image.instances for host in instance}
    listing: list[Row] = []
    first_rows, parts = {}, {}
    instances = _instances(image, runs)
    for number, instance in sorted(instances.items()):
        node = image.nodes.get(number)
        title = f"node {name_of(number)}, {node.role if node else 'host'}"
        listing += [Row("", "")] * bool(listing) + [Row("", title)]
        first_rows[number] = len(listing)
        listing += _node_rows(number, node) if node else _host_rows(hosts[number])
        group = f"instance {instance + 1}" if instance < len(image.instances) else "unused"
        own = range(first_rows[number], len(listing))
        parts[number] = _part(number, node, group * (len(image.instances) > 1), own)

    # Lanes are in the order in which a block reaches them, so a pipeline reads as a diagonal.
    woken = {node: bursts[0][0] for node, bursts in runs[:2][-1].profile.bursts.items()}
    order = sorted(parts, key=lambda n: (instances[n], woken.get(n, inf), n not in hosts, n))
    report = Report(
        title=f"{signature_of(image).name} on the GA144",
        figures_heading="Every figure is simulated. None was measured on silicon.",
        noun="node",
        grid=(COLUMNS, ROWS),
        parts=[parts[number] for number in order],
        listing=listing,
        scenes=[scene(image, stretch, first_rows) for stretch in runs],
        row_times_heading="asleep here",
        notes=[f"{note}." for note in supply_notes(volts)],
        time_scale=TIME_RATIOS[volts],
    )
    return html(report, subject)


def _instances(image: Image, runs: Sequence[Stretch]) -> Mapping[int, int]:
    """An image does not say whose a node is, so that spreads from the hosts along the links in
    use. A node that none reaches, such as a table that these data never read, joins a neighbour."""
    used = {frozenset(link) for stretch in runs for link in stretch.profile.traffic}
    owners = {host.node: index for index, hosts in enumerate(image.instances) for host in hosts}
    for by_any_link in (False, True):
        reached = list(owners)
        for node in reached:
            for other in neighbours(node):
                is_linked = by_any_link or frozenset((node, other)) in used
                if is_linked and other in image.nodes and other not in owners:
                    owners[other] = owners[node]
                    reached.append(other)
    return dict.fromkeys(image.nodes, len(image.instances)) | owners


def _part(number: int, node: Node | None, group: str, own: range) -> Part:
    row, column = divmod(number, 100)
    cell = (column, ROWS - 1 - row)
    if node is None:
        return Part(name_of(number), cell, "I/O", group, ["a host: the pin driver goes here"], own)
    return Part(
        name_of(number),
        cell,
        f"{len(node.ram)}/{RAM_WORDS}" if node.role == "compute" else node.role,
        group,
        facts=[f"{len(node.ram)} of {RAM_WORDS} words", *start_state(node)],
        rows=own,
        layers=layer_weights(node),
        lines={
            Place(work.layer, work.line, work.file): work.session_ns + work.block_ns
            for work in node.lines
        },
    )


def _node_rows(number: int, node: Node) -> Iterator[Row]:
    ports = {port_towards(number, other): other for other in neighbours(number)}
    for address, word, is_code in rows(node):
        if is_code:
            text, remark = mnemonics(word, address), f"{word:05x}" + "  start" * (address == node.p)
        elif word in ports and address not in node.data:
            text, remark = f"{word:#07x}", f"{PORT_NAMES[word]}, to {name_of(ports[word])}"
        else:
            text, remark = f"{word:#07x}", ""
        yield Row(f"{address:02x}", text, remark, is_code=is_code)


def _host_rows(host: Host) -> Iterator[Row]:
    for heading, transfers in (
        ("for each session:", host.session),
        ("for each block:", host.block),
    ):
        yield Row("", heading + " nothing" * (not transfers), is_code=False)
        yield from (Row("", f"  {transfer_text(transfer)}") for transfer in transfers)
