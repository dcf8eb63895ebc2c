"""The HTML report of an image: when each FU fires, beside the listing and the source."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.isa import Call, Code, Command, Loop, Unit
from dfc.backends.lpsp.machine.simulate import Run, measure
from dfc.backends.lpsp.machine.store import Control, Word, lay_out, spell, starts_of
from dfc.plugin import Subject
from dfc.plugin.report import Bar, Part, Place, Report, Row, Scene, html

_MOST_FIRINGS = 16_000
_COLUMNS = 10
_UNNAMED = "other commands"  # with a space, which the name of a layer cannot have


def report_html(image: Image, subject: Subject) -> str:
    words = lay_out(image.routines)
    session, block = measure(image, _MOST_FIRINGS)
    in_session, in_block = (_issues(image, routine) for routine in (0, 1))
    scenes = [_scene("Block", "one block, which is the latency", image, words, block, in_block)]
    if session.commands:
        about = "the work on `once` inputs, which the cold latency adds"
        scenes.append(_scene("Session", about, image, words, session, in_session))
    parts = list(_parts(image, words, in_session + in_block))
    report = Report(
        title=f"{image.signature.name} on the LPSP",
        figures_heading=f"Model time on the machine {image.machine.name}, with fixed arbitration.",
        noun="unit",
        grid=(_COLUMNS, parts[-1].cell[1] + 1),
        parts=parts,
        listing=list(_rows(image, words)),
        scenes=scenes,
        row_times_heading="busy",
    )
    return html(report, subject)


def _issues(image: Image, routine: int) -> Counter[int]:
    """How often one run of a routine issues the command at each address."""
    starts = starts_of(image.routines)
    known: dict[int, Counter[int]] = {}

    def of_routine(index: int) -> Counter[int]:
        if index not in known:
            known[index] = Counter()
            add(image.routines[index], starts[index], 1, known[index])
        return known[index]

    def add(code: Code, address: int, times: int, counts: Counter[int]) -> int:
        for item in code:
            if isinstance(item, Loop):
                address = add(item.body, address + 1, times * item.count, counts)
            elif isinstance(item, Call):
                counts.update({at: n * times for at, n in of_routine(2 + item.subroutine).items()})
            else:
                counts[address] += times
            address += 1
        return address

    return of_routine(routine)


def _commands(words: Sequence[Word]) -> Iterator[tuple[int, Command]]:
    return ((at, word) for at, word in enumerate(words) if isinstance(word, Command))


def _place(command: Command) -> Place | None:
    return Place(command.layer, command.line) if command.layer else None


def _rows(image: Image, words: Sequence[Word]) -> Iterator[Row]:
    """One for each word of the store, so that a row's index is its address."""
    names = ["session", "block", *(f"subroutine {i}" for i in range(len(image.subroutines)))]
    heads = dict(zip(starts_of(image.routines), names, strict=True))
    depth = 0
    for address, word in enumerate(words):
        remark = f"{heads[address]} starts" if address in heads else ""
        if isinstance(word, Command):
            yield Row(str(address), "  " * depth + spell(word), remark or word.layer, _place(word))
            continue
        depth -= word.control is Control.END
        argument = {Control.LOOP: word.argument, Control.CALL: heads.get(word.argument)}
        text = f"{word.control.name.lower()} {argument.get(word.control, '')}".rstrip()
        yield Row(str(address), "  " * depth + text, remark, is_code=False)
        depth += word.control is Control.LOOP


def _parts(image: Image, words: Sequence[Word], issues: Counter[int]) -> Iterator[Part]:
    by_unit = defaultdict(list)
    for address, command in _commands(words):
        by_unit[command.unit].append((address, command))
    top = 0
    for region in image.machine.regions:
        group = f"region {region.name}, {region.mhz:g} MHz"
        for index, unit in enumerate(region.units):
            layers: Counter[str] = Counter()
            lines: Counter[Place] = Counter()
            for address, command in by_unit[unit]:
                if place := _place(command):
                    layers[place.layer] += issues[address]
                    lines[place] += issues[address]
            stored = len(by_unit[unit])
            yield Part(
                unit.name,
                (index % _COLUMNS, top + index // _COLUMNS),
                caption=f"{stored:,} command{'s' * (stored != 1)}" if stored else "unused",
                group=group,
                facts=[group],
                rows=[address for address, _ in by_unit[unit]],
                layers=layers,
                lines=lines,
            )
        top += -(-len(region.units) // _COLUMNS)


def _scene(
    name: str, about: str, image: Image, words: Sequence[Word], run: Run, issues: Counter[int]
) -> Scene:
    # A firing's value may depend on a fixed key, and stays out.
    firings = list(run.timeline())
    bars = defaultdict(list)
    for firing in firings:
        length = firing.end_ps - firing.start_ps
        bars[Unit(firing.unit).name].append(
            Bar(firing.start_ps, firing.end_ps, length, row=firing.address)
        )
    row_times = {}
    by_layer: Counter[str] = Counter()
    traffic: Counter[tuple[str, str]] = Counter()
    for address, command in _commands(words):
        if count := issues[address]:
            row_times[address] = count * image.machine.busy_ps(command.unit, command.size)
            by_layer[command.layer or _UNNAMED] += row_times[address]
            for destination in command.destinations:
                traffic[command.unit.name, destination.unit.name] += count
    return Scene(
        name,
        about,
        run.time_ps,
        busy={unit.name: time for unit, time in run.busy_ps.items()},
        bars=bars,
        traffic=traffic,
        breakdown_title="Busy time of all units, by layer",
        breakdown=by_layer,
        breakdown_note=f"On average, {run.parallelism:.2f} units are busy at once.",
        bars_until=firings[-1].start_ps if len(firings) < run.commands else None,
        row_times=row_times,
    )
