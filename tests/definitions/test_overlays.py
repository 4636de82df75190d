import pytest

from latchlog.adapters.definitions import load, load_object
from latchlog.engine.model.errors import InvalidDefinitions

BASE = """\
timezone: Europe/London
properties: {Db: prod, Kept: same}
queues: {db: {limit: 8}}
events:
  Feed:
    files: [{directory: inbox}]
jobs:
  Load:
    run: [./load.sh, a, b]
    agent: prod-1
    Max-Run-Time: 1h
    env: {A: one, B: two}
"""


@pytest.fixture
def overlaid(tmp_path):
    (tmp_path / "jobs").mkdir(), (tmp_path / "env").mkdir()
    (tmp_path / "jobs/base.yaml").write_text(BASE)
    (tmp_path / "jobs/more.yaml").write_text(
        "jobs: {Mail: {run: mail}, Bare: }\nschedules: {S: {cron: '@daily', submit: Mail}}"
    )

    def overlaid(text, name="env/test.yaml"):
        (tmp_path / name).write_bytes(text.encode())
        return load(tmp_path / "jobs", overlay=tmp_path / name)

    return overlaid


def problems(overlaid, text):
    with pytest.raises(InvalidDefinitions) as caught:
        overlaid(text)
    return [(each.file.rpartition("/")[2], each.line, each.message) for each in caught.value.problems]


def test_mappings_merge_null_removes_and_the_rest_replaces(overlaid):
    text = """\ufefftimezone: UTC\r
properties: {Db: test}\r
schedules: null\r
Jobs:\r
  Load: {run: [x], agent: null, max_run_time: 5m, env: {B: ~, C: "010"}}\r
  Mail: null\r
  Bare: {priority: 2}\r
  Seed: {run: seed}\r
"""
    merged = overlaid(text).definitions
    job = merged.jobs["Load"]
    assert (merged.timezone, merged.properties, merged.schedules) == ("UTC", {"Db": "test", "Kept": "same"}, {})
    assert list(merged.jobs) == ["Load", "Bare", "Seed"] and merged.jobs["Bare"].priority == 2
    assert (job.agent, job.max_run_time.seconds, job.env) == (None, 300, {"A": "one", "C": "010"})
    assert job.phases[0].tasks["main"].run == ("x",)


@pytest.mark.parametrize("text", ["{}", "jobs: {Load: {}}", "x-note: hello"])
def test_an_overlay_that_says_nothing_changes_nothing(overlaid, tmp_path, text):
    loaded = overlaid(text)
    assert loaded.definitions == load(tmp_path / "jobs").definitions
    assert str(tmp_path / "env/test.yaml") in loaded.files


def test_a_path_is_relative_to_the_file_that_it_is_written_in(overlaid, tmp_path):
    merged = overlaid("events: {Feed: {files: [{directory: in}]}}\njobs: {Mail: {directory: out}, Load: {priority: 1}}")
    jobs = merged.definitions.jobs
    assert merged.definitions.events["Feed"].files[0].directory == str(tmp_path / "env/in")
    assert (jobs["Mail"].directory, jobs["Load"].directory) == (str(tmp_path / "env/out"), str(tmp_path / "jobs"))


def test_errors_keep_their_file_and_line(overlaid):
    found = problems(overlaid, "queues:\n  db:\n    limit: many\njobs:\n  Mail: null\n  Load:\n    queue: bd\n")
    assert [each[:2] for each in found] == [("test.yaml", 3), ("test.yaml", 7), ("more.yaml", 2)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("jobs:\n  # Load: {}\n", "is blank; write null"),
        ("# nothing yet\n", "is empty"),
        ("[a]", "one mapping"),
        ("{}\n---\n{}", "one mapping"),
        ("jbos: {}", "jobs"),
    ],
)
def test_what_is_unclear_is_refused(overlaid, text, words):
    [(file, _, message)] = problems(overlaid, text)
    assert file == "test.yaml" and words in message


def test_removing_what_is_not_there_is_warned_of(overlaid):
    [warning] = overlaid("jobs:\n  Mial: null").warnings
    assert warning.line == 2 and "job 'Mial': is not there" in warning.message


def test_an_overlay_among_the_definitions_is_not_read_as_one_of_them(overlaid):
    assert overlaid("properties: {Db: test}", "jobs/test.yaml").definitions.properties["Db"] == "test"


def test_an_inbox_that_the_overlay_moves_is_still_not_read_as_definitions(overlaid, tmp_path):
    (tmp_path / "jobs/inbox").mkdir()
    (tmp_path / "jobs/inbox/order.json").write_text('{"amount": 1}')
    assert overlaid("events: {Feed: {files: null}}").definitions.events["Feed"].files == ()


def test_a_mapping_takes_an_overlay_too(tmp_path):
    (tmp_path / "test.json").write_text('{"jobs": {"J": {"priority": 3}}}')
    assert (
        load_object({"jobs": {"J": {"run": "x"}}}, overlay=tmp_path / "test.json").definitions.jobs["J"].priority == 3
    )


def test_an_overlay_swaps_a_holiday_file_for_one_beside_itself(overlaid, tmp_path):
    (tmp_path / "jobs/days.yaml").write_text("calendars: {Bank: {holidays: only-in-production.csv}}")
    (tmp_path / "env/days.csv").write_text("2027-12-24\n")
    merged = overlaid("calendars: {Bank: {holidays: [days.csv]}}").definitions
    assert [str(day) for day in merged.calendars["Bank"].holidays] == ["2027-12-24"]


def test_a_short_form_is_merged_as_the_mapping_that_it_stands_for(tmp_path):
    (overlay := tmp_path / "test.yaml").write_text(
        "jobs: {A: {retries: {delay: 1m}, wait: {event: Other}}}\n"
        "workflows: {Added: {jobs: {B: {after: A}}}, Removed: {jobs: {B: null}}}"
    )
    written = {
        "events": {"Feed": {}, "Other": {}},
        "jobs": {"A": {"run": "a", "retries": 3, "wait": "Feed"}, "B": {"run": "b"}},
        "workflows": {"Added": {"jobs": ["A", "B"]}, "Removed": {"jobs": ["A", "B"]}},
    }
    merged = load_object(written, overlay=overlay).definitions
    assert {name: list(each.jobs) for name, each in merged.workflows.items()} == {"Added": ["A", "B"], "Removed": ["A"]}
    job = merged.jobs["A"]
    assert (job.retries.count, job.retries.delay.seconds) == (3, 60)
    assert [wait.event for wait in job.wait] == ["Other"]
