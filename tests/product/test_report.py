"""What every report promises: users' text stays text, no key, no network, the same bytes."""

import json
import re
import shutil
from pathlib import Path

import pytest

import dfc
from dfc.compiler.target.report.excerpts import excerpts
from dfc.plugin import Subject
from dfc.plugin.report import html
from tests.reports import Document, data_of, rendered

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)>&amp; $script ${data} \\u003c '\""
FILE_NAME = "<img src=x onerror=alert(1)> $style &lt;.df"
SOURCE = f"""\
# Today's key is 5ec4e7a1.
const KEY: u32 = 0x7e57c0de
# test mix(0xdeadfa11, 0) == 0xdeadfa11
layer mix(x: u32, k: u32) -> u32 {{
    return x ^ k  # {HOSTILE}
}} test mix(0xabad1dea, 0) == 0xabad1dea

cipher f(once key: u32, block: u32) -> u32 =
    mix(block, key)  # 0xdecafbad
# test f(0xfeedface, 0) == 0xfeedface
test f(KEY, 0) == 0x7e57c0de
"""
SECRETS = ("5ec4e7a1", "7e57c0de", "deadfa11", "abad1dea", "decafbad", "feedface", "c0ffee42")


def build(folder):
    folder.mkdir(exist_ok=True)
    (folder / FILE_NAME).write_text(SOURCE)
    return dfc.compile(folder / FILE_NAME, effort="quick", fix={"key": "c0ffee42"})


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("report"))


def assert_is_inert(document):
    tags = [tag for tag, _ in document.elements]
    assert "img" not in tags
    assert tags.count("script") == 2
    assert not {name for _, given in document.elements for name in given} & {"src", "href"}


def test_a_report_has_no_test_constant_or_given_value(program):
    page = program.files()[".html"]
    for secret in SECRETS:
        assert secret not in page.lower()
        assert str(int(secret, 16)) not in page
    assert [excerpt["lines"] for excerpt in data_of(page)["source"]] == [
        ["layer mix(x: u32, k: u32) -> u32 {", f"    return x ^ k  # {HOSTILE}", "}"],
        ["cipher f(once key: u32, block: u32) -> u32 =", "    mix(block, key)"],
    ]
    assert "holds the value of key: keep it secret" in page


def test_a_report_loads_nothing_and_does_not_depend_on_its_folder(program, tmp_path):
    page = program.files()[".html"]
    assert_is_inert(Document(page))
    assert "default-src 'none'" in page
    assert not re.search(r"https?:|url\((?!#)|@import", page)
    assert "dfc" in page[:256]
    assert build(tmp_path / "elsewhere").files() == program.files()


def test_comments_and_file_names_stay_text_in_a_browser(program, tmp_path):
    number = next(n for n, node in program.image.nodes.items() if "mix" in node.layers)
    shown = rendered(program.files()[".html"], tmp_path, f"part={number:03}")
    assert_is_inert(shown)
    assert HOSTILE in shown.texts["source"]
    assert f"mix, in {FILE_NAME}" in shown.texts["source"]
    assert "xor" in shown.texts["listing"]
    assert shown.of_class("marked")


def test_names_in_a_loaded_image_stay_text_in_a_browser(program, tmp_path):
    text = re.sub('"(mix|f|block)"', lambda _: json.dumps(HOSTILE), program.files()[".json"])
    edited = json.loads(text)
    del edited["checksum"]
    (tmp_path / "image.json").write_text(json.dumps(edited))
    page = dfc.load(tmp_path / "image.json").files()[".html"]
    assert_is_inert(Document(page))
    shown = rendered(page, tmp_path, "part=708")
    assert_is_inert(shown)
    assert HOSTILE in shown.texts["legend"]
    assert "source was not at hand" in shown.texts["source"]


def test_a_file_name_that_is_not_text_still_gives_a_report(program, tmp_path):
    path = tmp_path / "a\udcff\x1b.df"
    shutil.copy(program.source.path, path)
    *_, page = dfc.compile(path, effort="quick").save(tmp_path)
    assert data_of(page.read_text(encoding="utf-8"))["source"][0]["file"] == "a??.df"


def test_imported_layers_are_cut_from_their_own_files(tmp_path):
    (tmp_path / "main.df").write_text(
        'import "speck.df" as speck\n'
        "cipher g(once key: u16[4], block: u16[2]) -> u16[2] = speck.encrypt(key, block)\n"
        'reference g = "aes"\n'
    )
    source = dfc.Source(tmp_path / "main.df")
    found = excerpts(source.graph, source.texts)
    assert [each.file for each in found] == ["main.df", "speck.df", "speck.df"]
    assert [each.lines[-1][-7:] for each in found] == [" block)", "}", "}"]
    changed = {name: "test " + text.replace("\n", "\n\n") for name, text in source.texts.items()}
    assert excerpts(source.graph, changed) == []


def test_the_example_in_the_manual_gives_a_page(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/report.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    page = html(names["report"], Subject("f.df", {}, None, None, {"latency_ns": 5.0}))
    assert len(rendered(page, tmp_path, "part=ALU").of_class("part")) == 1
