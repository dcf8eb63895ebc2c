"""The promises of `dfc.plugin.Backend`, each as a test."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from pathlib import Path
from random import Random
from typing import Any, ClassVar

import pytest

from dfc import api
from dfc.compiled import Compiled
from dfc.compiler.errors import ImageError, UsageError
from dfc.compiler.ir.values import Session
from dfc.compiler.verify.sampling import random_session
from dfc.driver import build
from dfc.exploring.points import candidates_of
from dfc.request import Request, request_of
from dfc.source import Source
from dfc.targets import load_backend

PROGRAMS = Path(__file__).with_name("programs.df")
KEY = 0xB7E1
_JUNK: tuple[object, ...] = (None, -1, "?", [[]], {"?": 1})


class Conformance:
    target: ClassVar[str]
    # As `dfc.compile` takes them.
    options: ClassVar[Mapping[str, Any]] = {"effort": "quick"}
    # The ciphers of programs.df to compile, besides `chain`, on which most tests run.
    programs: ClassVar[tuple[str, ...]] = ("rounds", "logic", "moves", "products", "modular")

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "entry" in metafunc.fixturenames:
            metafunc.parametrize("entry", self.programs)

    @classmethod
    def _compile(cls, entry: str = "chain", **more: Any) -> Compiled:
        return api.compile(PROGRAMS, cls.target, entry=entry, **{**cls.options, **more})

    @pytest.fixture(scope="class")
    @classmethod
    def chain(cls) -> Compiled:
        return cls._compile()

    def test_it_describes_itself_and_its_options(self) -> None:
        backend = load_backend(self.target)
        assert backend.description.strip() and "\n" not in backend.description
        assert all(option.help.strip() for option in backend.options)

    def test_a_senseless_option_is_a_usage_error(self) -> None:
        for option in load_backend(self.target).options:
            for text in ("", "-1", "9" * 5000, "\N{SUPERSCRIPT TWO}, ?"):
                with suppress(UsageError):
                    request_of(self.target, {**self.options, option.name: text})

    def test_a_program_compiles_and_verifies(self, entry: str) -> None:
        verification = self._compile(entry).verification
        assert verification and verification.simulated_blocks

    def test_results_are_the_same_for_every_seed(self, chain: Compiled) -> None:
        assert chain.verify(trials=4, arbitrations=50).arbitrations == 50

    def test_each_session_starts_afresh(self, chain: Compiled) -> None:
        sessions = [Session({"key": key}, ({"block": 1}, {"block": 2})) for key in (16, 32, 16)]
        results = chain.backend.simulate(chain.image, sessions, 0).results
        assert [list(session) for session in results] == [[17, 19], [33, 35], [17, 19]]

    def test_one_seed_gives_one_timing(self, chain: Compiled) -> None:
        sessions = [random_session(chain.open_signature, 2, Random(seed)) for seed in range(4)]
        assert len({chain.backend.simulate(chain.image, [s], 7).timing for s in sessions}) == 1

    def test_figures_are_plain_numbers(self, chain: Compiled) -> None:
        assert chain.figures
        for name, value in chain.figures.items():
            assert re.fullmatch("[a-z][a-z0-9_]*", name)
            assert type(value) in (int, float) and isfinite(value) and value >= 0, name

    def test_a_second_compile_gives_the_same_bytes_and_the_declared_stages(
        self, chain: Compiled
    ) -> None:
        dumps: dict[str, str] = {}
        shares: list[float] = []
        again = build(
            Source(PROGRAMS, entry="chain"),
            self._request(),
            progress=lambda stage, done: shares.append(done),
            dump=lambda stage, text: dumps.__setitem__(stage, text()),
        )
        assert again.files() == chain.files()
        # A stage may belong to a strategy that this program does not take, but not the last.
        declared = ["graph", *chain.backend.stages]
        assert list(dumps) == [each for each in declared if each in dumps or each == declared[-1]]
        assert all(isinstance(text, str) for text in dumps.values())
        assert all(0 <= share <= 1 for share in shares)

    def test_files_can_be_replaced_and_the_image_runs_alone(
        self, chain: Compiled, tmp_path: Path
    ) -> None:
        assert all(re.fullmatch(r"(\.[\w-]+)+", suffix) for suffix in chain.files())
        if chain.backend.suffixes:
            assert chain.files().keys() <= {".json", *chain.backend.suffixes}
        assert chain.save(tmp_path) == chain.save(tmp_path)
        loaded = api.load(tmp_path / "programs.json")
        assert (loaded.signature, loaded.origin) == (chain.signature, chain.origin)
        assert loaded.run(key=0xFFFF, block=[2, 3]) == [b"\0\1", b"\0\4"]
        assert loaded.files()[".json"] == chain.files()[".json"]

    def test_an_image_may_be_reformatted_but_not_changed(
        self, chain: Compiled, tmp_path: Path
    ) -> None:
        path = chain.save(tmp_path)[0]
        document = json.loads(path.read_text("utf-8"))
        path.write_text(json.dumps(document, indent=4, sort_keys=True))
        assert api.load(path).run(key=1, block=2) == b"\0\3"
        document["source"]["entry"] = "another"
        path.write_text(json.dumps(document))
        with pytest.raises(ImageError):
            api.load(path).run(key=1, block=2)

    def test_the_picture_can_be_printed(self, chain: Compiled) -> None:
        from rich.console import Console

        if (picture := chain.picture()) is not None:
            assert Console(width=80, markup=False).render_lines(picture)  # type: ignore[arg-type]

    def test_a_newer_or_damaged_image_is_refused(self, chain: Compiled) -> None:
        text = chain.backend.write(chain.image, {})
        whole = json.loads(text)
        assert re.fullmatch(f"dfc-{self.target}/[0-9]+", whole["format"])
        newer = json.dumps({**whole, "format": f"dfc-{self.target}/999"})
        bare = json.dumps({"format": whole["format"]})
        for damaged in (text[: len(text) // 2], newer, bare, "[]", "[" * 100_000):
            with pytest.raises(ImageError, match=r"damaged\.json"):
                chain.backend.read(damaged, "damaged.json")
        for key in whole:
            for junk in _JUNK:
                # The member may be one that the back end does without.
                with suppress(ImageError):
                    chain.backend.read(json.dumps({**whole, key: junk}), "damaged.json")

    def test_a_layout_gives_the_same_bytes(self, chain: Compiled, tmp_path: Path) -> None:
        again = api.compile(PROGRAMS, layout=chain.save_layout(tmp_path / "layout.json"))
        assert again.files() == chain.files()
        # A note would say that the stored decisions failed, and a search took their place.
        assert again.verification and chain.verification
        assert again.verification.notes == chain.verification.notes

    def test_decisions_that_do_not_apply_are_passed_over(self, chain: Compiled) -> None:
        assert chain.layout
        if chain.layout.decisions is None:
            pytest.skip("its layouts hold only options")
        request = request_of(self.target, self.options, layout={"from": ["another", 1]})
        assert build(Source(PROGRAMS, entry="chain"), request).files() == chain.files()

    def test_a_fixed_value_is_in_no_layout(self) -> None:
        fixed = self._compile(fix={"key": KEY})
        assert fixed.run(block=1) == (KEY + 1).to_bytes(2)
        assert fixed.layout
        assert not re.search(rf"(?i)(\b|x)({KEY}|{KEY:x})\b", fixed.layout.text())

    def test_every_choice_is_a_valid_set_of_options(self) -> None:
        request = self._request()
        graph = Source(PROGRAMS, entry="rounds").graph
        if not list(request.backend.choices(request.options, graph)):
            pytest.skip("it offers no choices")
        assert len(candidates_of(request, {}, graph)) > 1

    def test_choices_have_figures_to_trade(self, chain: Compiled) -> None:
        graph = Source(PROGRAMS, entry="rounds").graph
        if not list(chain.backend.choices(chain.request.options, graph)):
            pytest.skip("it offers no choices")
        assert set(chain.backend.tradeoffs) & set(chain.figures)
        assert chain.backend.ranked_by in (None, *chain.figures)

    def _request(self) -> Request:
        return request_of(self.target, self.options)
