"""YAML at its limits."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fibril_sim_py import BadInputError, load_plan
from fibril_sim_py.files import yaml_document
from fibril_sim_py.files.xml import read_xml_text
from fibril_sim_py.files.yaml_document import Document
from fibril_sim_py.files.yaml_writer import section
from fibril_sim_py.manifest.parse.schema import LONGEST_LISTS
from fibril_sim_py.trace.format import to_yaml


@pytest.mark.parametrize("text", ['a: "\\uD800"', '"\\uDC00x": 1', 'a: "\\UFFFFFFFF"'])
def test_an_escape_that_is_no_character_is_bad_input(text):
    with pytest.raises(BadInputError, match=r"^f\.yaml"):
        Document.parse(text, "f.yaml")


def test_a_pair_of_escapes_as_json_writes_them_is_one_character():
    assert Document.parse(json.dumps({"a": "\U0001f916"}), "f").data == {"a": "\U0001f916"}


@pytest.mark.parametrize("key", ["path", "map"])
def test_a_name_that_no_file_can_have_is_bad_input(manifest, tmp_path, key):
    (tmp_path / "loop").symlink_to("loop")
    for name in ("x" * 300, "loop", "a\0", "package://" + "x" * 300 + "/a"):
        with pytest.raises(BadInputError, match=rf"model\.{key}"):
            load_plan(manifest(model={key: name}))


@pytest.mark.release(but=1)
@pytest.mark.parametrize("item", ["1,", "{a: 1},", "'x, y',\n"])
def test_too_many_values_are_refused_unparsed(item, monkeypatch):
    monkeypatch.delattr(yaml_document, "YAML")
    with pytest.raises(BadInputError, match="more than 1000000 values"):
        Document.parse(f"a: [{item * 1_100_000}]", "f")


def count(data):
    inner = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return 1 + sum(map(count, inner))


WORDS = st.text("ab #'", min_size=1, max_size=4)
DATA = st.recursive(st.integers(-9, 9) | WORDS, lambda s: st.lists(s) | st.dictionaries(WORDS, s))


@given(DATA)
def test_the_quick_count_is_the_true_one(data):
    for text in (to_yaml(data), json.dumps(data), json.dumps(data, indent=1)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(yaml_document, "MAX_YAML_VALUES", count(data))
            yaml_document._check_size(text, "f", {})
            patch.setattr(yaml_document, "MAX_YAML_VALUES", count(data) - 1)
            with pytest.raises(BadInputError, match="more than"):
                yaml_document._check_size(text, "f", {})


@pytest.mark.parametrize(("key", "limit"), LONGEST_LISTS.items())
def test_a_list_that_is_one_too_long_is_refused_unparsed(key, limit, tmp_path, monkeypatch):
    monkeypatch.delattr(yaml_document, "YAML")
    entry = f"  - {{at_s: 1}}  # {'x' * (100_000 // limit)}\n"
    (path := tmp_path / "m.yaml").write_text(f"version: 1\n{key}:\n{entry * (limit + 1)}")
    with pytest.raises(BadInputError, match=f"{key}: there are more than the limit of {limit}"):
        load_plan(path)
    yaml_document._check_size(f"{key}:\n{entry * limit}", "f", LONGEST_LISTS)


@pytest.mark.parametrize(
    ("text", "words"),
    [("```yaml\nversion: 1\n```", "Markdown"), ("version:", "it is empty; write 1")],
)
def test_what_people_paste_is_named(tmp_path, text, words):
    (tmp_path / "m.yaml").write_text(text)
    with pytest.raises(BadInputError, match=words):
        load_plan(tmp_path / "m.yaml")


_WORDS = st.text(max_size=60) | st.sampled_from(["yes", "null", "1e3", "a: b", "<<", "=", "a\x85b"])
_WORDS = _WORDS.filter(lambda word: "\0" not in word)
_VALUES = st.recursive(
    _WORDS | st.floats(allow_nan=False) | st.integers(-9, 9) | st.booleans() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(_WORDS, inner),
)


@given(_VALUES)
def test_what_is_written_for_people_reads_back_the_same(value):
    assert Document.parse("\n".join(section("key", value)), "f").data == {"key": value}


@pytest.mark.parametrize(
    "text", ['a: "\\0"', '"\\0text": 1', "a: 1".encode("utf-16-be"), b"a: \xe9"]
)
def test_what_is_no_text_is_refused_with_its_cause(text):
    with pytest.raises(BadInputError, match=r"^f\.yaml:1: .*(NUL|UTF-8)"):
        Document.parse(text, "f.yaml")


@pytest.mark.parametrize(
    ("start", "encoding"),
    [
        ("", "utf-8-sig"),
        ('<?xml version="1.0" encoding="UTF-16"?>', "utf-16"),
        ('<?xml version="1.0" encoding="UTF-16"?>', "utf-8"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>', "latin-1"),
        ('<!-- -- --> <?xml version="1.0"?>', "utf-8"),
    ],
)
def test_xml_as_editors_save_it_is_the_clean_text(tmp_path, start, encoding):
    path = tmp_path / "r.urdf"
    path.write_bytes(f'{start}<robot name="é"><!-- a\nb --><link/></robot>'.encode(encoding))
    assert read_xml_text(path).strip() == '<robot name="é">\n<link/></robot>'


@pytest.mark.parametrize("start", ["", '<?xml version="1.0" encoding="Shift_JIS"?>'])
def test_xml_in_an_encoding_that_is_not_read_says_so(tmp_path, start):
    path = tmp_path / "r.urdf"
    path.write_bytes(f'{start}<robot name="車"/>'.encode("shift_jis"))
    with pytest.raises(BadInputError, match=r"r\.urdf.* as UTF-8"):
        read_xml_text(path)
