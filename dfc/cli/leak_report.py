"""What `dfc leak` prints for people."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from dfc.cli import report

if TYPE_CHECKING:
    from dfc.leakage.assessment import Assessment
    from dfc.leakage.blame import Leak
    from dfc.leakage.results import Cpa, Tvla

_ROWS = 8


def assessment_text(found: "Assessment", files: Sequence[str]) -> Iterator[str]:
    masks = f", with {found.masks} masks" if found.masks else ""
    masks += f", with fresh {' and '.join(found.fresh)}" if found.fresh else ""
    yield f"{found.entry} on {found.target}{masks}, simulated"
    timing, power = found.timing, found.power
    if timing.constant is None and timing.faults:
        rows = {"timing": f"not proved: {timing.runs} runs agree, but the image breaks a rule"}
    elif timing.constant is None:
        rows = {"timing": "unknown: the simulator keeps no time"}
    elif timing.constant:
        rows = {"timing": f"constant in {timing.runs} runs"}
    else:
        rows = {"timing": f"DEPENDS on {' and '.join(timing.depends_on) or 'the data'}"}
    if timing.faults:
        rows["checker"] = timing.faults[0]
    if found.times_ns is not None:
        sampling = f" at {power.rate:g} MHz" if power.rate else ", one for each step"
        facts = [
            f"Hamming {power.model}",
            report.counted(len(found.times_ns), "sample") + ("" if power.average else sampling),
            f"noise {power.noise:g}" if power.noise else "no noise",
            f"jitter {power.jitter:g} ns" if power.jitter else "",
            f"on {','.join(power.nodes)}" if power.nodes else "",
        ]
        rows["power"] = ", ".join(filter(None, facts))
    yield report.table(rows, "  ")
    if found.tvla:
        yield from _tvla_text(found.tvla, found.vary, bool(found.leaks))
    if found.cpa:
        yield from _cpa_text(found.cpa)
    if files:
        yield f"\nwrote {', '.join(files)}"


def _tvla_text(tvla: "Tvla", vary: Sequence[str], leaks: bool) -> Iterator[str]:
    against = f"random {' and '.join(vary)}" if vary else "fixed"
    yield f"\nTVLA, fixed against {against}, in two sets of {tvla.traces:,} traces"
    verdict = f"LEAKS at {report.counted(tvla.leaking_samples, 'sample')}" if leaks else "no leak"
    yield f"  {verdict}: the largest |t| that both sets reach is {tvla.max_t:.1f}"
    if tvla.plain_steps is not None:
        steps = report.counted(tvla.plain_steps, "step")
        yield f"  not counted: the plain block and result, at {steps}"

    def some(names: Sequence[str], most: int) -> str:
        distinct = list(dict.fromkeys(names))
        return ", ".join(distinct[:most]) + (", ..." if distinct[most:] else "")

    def table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        more = f"\n  and {len(rows) - _ROWS} more, which --json lists" if rows[_ROWS:] else ""
        return "\n" + _columns([heads, *rows[:_ROWS]], "<>><") + more

    def row(name: str, worst: "Leak", count: int, names: str) -> list[str]:
        return [name, f"{worst.max_t:.1f}", f"{count:,}", names]

    if lines := [
        row(f"{at.file}:{at.line} {at.layer}", own[0], len(own), some([x.node for x in own], 6))
        for at, own in tvla.lines.items()
    ]:
        head = "source line" if any(each.traced for each in tvla.places) else "possible line"
        yield table([head, "|t|", "places", "nodes"], lines)
    if nodes := [
        row(node, own[0], sum(x.samples for x in own), some([x.place for x in own], 3))
        for node, own in tvla.nodes.items()
    ]:
        yield table(["node", "|t|", "samples", "worst places"], nodes)


def _cpa_text(cpa: "Cpa") -> Iterator[str]:
    what = f"line {cpa.layer}" if cpa.layer.isdecimal() else cpa.layer
    yield f"\nCPA against {what}, on {cpa.checkpoints[-1]:,} traces"
    rows = [["secret", "guess", "correlation", "at ns", "rank", "traces needed"]]
    for guess in cpa.guesses:
        needed = cpa.traces_needed(guess)
        rows.append(
            [
                guess.name,
                f"{guess.best:0{-(-guess.bits // 4)}x}",
                f"{guess.correlation:.3f}",
                f"{guess.time_ns:,.0f}",
                str(guess.ranks[-1]),
                f"{needed:,}" if needed else "-",
            ]
        )
    yield _columns(rows, "<>>>>>")
    needed = cpa.traces_needed()
    since = f", from {needed:,} traces on" if needed else ""
    yield f"  {cpa.found} of {len(cpa.guesses)} guesses are right{since}"
    for name, digits in cpa.recovered.items():
        yield f"  best guess: {name}={digits}"


def _columns(rows: Sequence[Sequence[str]], alignments: str) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (zip(row, alignments, widths, strict=True) for row in rows)
    return "\n".join("".join(f"  {t:{a}{w}}" for t, a, w in row).rstrip() for row in cells)
