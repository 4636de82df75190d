"""Files and folders in, and YAML, JSON and the schema out."""

import json
import re

import jsonschema
import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from latchlog.adapters.definitions import definitions_from, dump, load, parse_documents, schema
from latchlog.engine.model import definitions as model
from latchlog.engine.model.commands import RaiseEvent
from latchlog.engine.model.definitions import Definitions, EventDefinition
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.model.limits import Limits
from tests.checkout import CHECKOUT
from tests.definitions.loaded import EVERYTHING, loaded
from tests.folders import write_files


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    clean = EVERYTHING.read_text().replace("22:00", "17:30")
    (tmp_path / "clean.yaml").write_text(clean)
    typed = clean.replace('"17:30"', "17:30").replace("always", "Always").replace("\n", "\r\n")
    (tmp_path / "windows.yaml").write_bytes(typed.encode(encoding))
    windows, clean = load(tmp_path / "windows.yaml"), load(tmp_path / "clean.yaml")
    assert (windows.definitions, windows.warnings) == (clean.definitions, clean.warnings)


def test_a_folder_is_one_set_with_paths_relative_to_each_file(tmp_path, monkeypatch):
    write_files(
        tmp_path,
        {
            "events.yml": "timezone: Asia/Tokyo\nevents: {Feed: {files: {directory: inbox, move_to: done}}}",
            "team/jobs.JSON": '{"timezone": "Asia/Tokyo", "jobs": {"Load": {"wait": "Feed"}}}',
            "team/more.yaml": "jobs: {Report: {directory: ../out}}\n---\nqueues: {night: }",
            "empty.yaml": "# nothing yet",
            "test.yaml": "definitions: .\nsteps: []",
            **dict.fromkeys([".latchlog/server.json", "events.yml~", ".#events.yml", "notes.txt"], "["),
            **dict.fromkeys(["inbox/order.json", "done/order.json"], '{"order": 1}'),
        },
    )
    (tmp_path / "team/up").symlink_to(tmp_path)
    monkeypatch.chdir(tmp_path)
    definitions = load(".").definitions
    [rule] = definitions.events["Feed"].files
    assert (rule.directory, rule.move_to) == (str(tmp_path / "inbox"), str(tmp_path / "done"))
    assert [job.directory for job in definitions.jobs.values()] == [str(tmp_path / "team"), str(tmp_path / "out")]
    assert (definitions.timezone, list(definitions.queues)) == ("Asia/Tokyo", ["night"])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.yaml": "jobs: {Load: }", "b.yaml": "jobs:\n  Load:"}, r"b.yaml:2: job 'Load': .* at .*a.yaml:1"),
        ({"a.yaml": "timezone: UTC", "b.yaml": "timezone: Asia/Tokyo"}, "b.yaml:1: timezone: is already defined"),
        ({"a.yaml": "events: {Feed: ", "b.yaml": "jobs: {Load: {wait: Feed}}"}, r"^\S+a.yaml:1: [^\n]+$"),
        ({"a.yaml": ""}, "holds no definitions"),
        ({"a.yaml": "#" * 60, "b.yaml": "#" * 60}, "limit of 100 bytes"),
    ],
)
def test_folder_refusals(tmp_path, files, cause):
    write_files(tmp_path, files)
    with pytest.raises(InvalidDefinitions, match=cause):
        load(tmp_path, Limits(definitions_bytes=100))


def test_file_refusals(tmp_path):
    write_files(tmp_path, {"scenario.yaml": "steps: []"})
    (tmp_path / "latin.yaml").write_bytes(b"jobs:\n  Caf\xe9: {}")
    for name, cause in ("missing", "No such file"), ("scenario", "simulate"), ("latin", ":2: .*UTF-8"):
        with pytest.raises(InvalidDefinitions, match=cause):
            load(tmp_path / f"{name}.yaml")


def test_yaml_and_stored_json_load_back():
    result = load(EVERYTHING)
    assert result.warnings == []
    for text in dump(result.definitions), msgspec.json.encode(result.definitions).decode():
        again = loaded(text)
        assert (again.definitions, again.warnings) == (result.definitions, [])
    assert loaded(dump(Definitions())).definitions == Definitions()


texts = st.sampled_from(["", "null", "~", "1e3", "010", "-0", "true", "no", "<<", "a\n b\n\n", "*x", "! x"]) | st.text(
    st.characters(exclude_characters="\0[$", exclude_categories=["Cs"]), max_size=12
)
numbers = st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False)
data = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(texts, data)
def test_any_text_and_data_survive_a_dump(text, value):
    events = {"A": EventDefinition(on_clear=(RaiseEvent("B", data=value),)), "B": EventDefinition()}
    definitions = Definitions(properties={"P": text}, events=events)
    [document] = parse_documents(dump(definitions).encode())
    assert definitions_from(document).definitions == definitions


def test_the_schema_takes_what_people_write_and_refuses_slips():
    jsonschema.Draft202012Validator.check_schema(schema())
    validator = jsonschema.Draft202012Validator(schema())
    for text in EVERYTHING.read_text(), dump(load(EVERYTHING).definitions):
        validator.validate(json.loads(json.dumps(yaml.safe_load(text), default=str)))
    validator.validate({"x-base": 1, "events": {"A": None}, "workflows": {"W": {"jobs": ["J"]}}})
    for job in {"priorty": 1}, {"wait": [{"event": "A", "auto_submit": "often"}]}, {"triggers": [{"status": "Failed"}]}:
        assert not validator.is_valid({"jobs": {"Load": job}})
    assert "token_scope" not in json.dumps(schema())


def test_the_reference_names_every_key():
    page = "".join((CHECKOUT / "docs/reference" / name).read_text() for name in ("definitions.md", "time.md"))
    structs = [each for each in vars(model).values() if isinstance(each, type) and issubclass(each, model.Definition)]
    keys = {key for struct in structs for key in struct.__struct_encode_fields__}
    assert keys - set(re.findall(r"`(\w+)`", page)) == set()
