import pytest

from latchlog.adapters.scenarios import read_scenarios, run_scenario
from latchlog.engine.model.commits import encode_lines
from latchlog.engine.model.errors import InvalidDefinitions

DEFINITIONS = """\
definitions:
  events: {Feed: {}, Order: {keyed: true}}
  jobs: {Load: {run: x}}
  workflows: {Close: {jobs: [Load]}}
"""
SUBMIT = "do: {type: job.submit, job: Load}"


@pytest.fixture
def read(tmp_path):
    def read(*steps, more=""):
        path = tmp_path / "scenario.yaml"
        path.write_text(f"{DEFINITIONS}steps:\n" + "".join(f"  - {step}\n" for step in steps) + more)
        return read_scenarios(path)[0]

    return read


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("expect: {jobs: {Laod: []}}", "did you mean 'Load'"),
        ("expect: {requested: {Laod: []}}", "did you mean 'Load'"),
        ("expect: {runs: {Clos: []}}", "did you mean 'Close'"),
        ("expect: {phases: {Load: {mian: null}}}", "did you mean 'main'"),
        ("expect: {events: {Fede: {status: NotRaised}}}", "did you mean 'Feed'"),
        ("expect: {events: {Feed/1: {status: NotRaised}}}", "not keyed"),
        ("expect: {events: {Feed: {}}}", "needs a status"),
        ("expect: {jobs: {Load: [Runing]}}", "did you mean 'Running'"),
        ("expect: {job: {Load: []}}", "did you mean 'jobs'"),
        ("expect: {}", "nothing to compare"),
        ("expect: {jobs: {Load: []}, messages: }", "blank"),
        ("expect:", "exactly one"),
        ("{advance: 1m, down: 1m}", "exactly one"),
        ("advance: 5", "ambiguous"),
        ("refused: {type: event.rase, event: Feed}", "did you mean 'event.raise'"),
        ("invalid: missing.yaml", "there is no file"),
        ("apply: {jobs: {Load: {rn: x}}}", "did you mean 'run'"),
    ],
)
def test_a_mistake_is_an_error_with_its_line(read, step, said):
    with pytest.raises(InvalidDefinitions) as caught:
        read("advance: 1m", step)
    assert said in str(caught.value)
    assert {problem.line for problem in caught.value.problems} == {7}


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("outcomes: {Laod: {exit: 1}}", "did you mean 'Load'"),
        ("outcomes: {Load/mian: {exit: 1}}", "did you mean 'Load/main'"),
        ("start: 9999-12-31T23:59:59Z", "within the years"),
    ],
)
def test_a_mistake_beside_the_steps_is_an_error(read, more, said):
    with pytest.raises(InvalidDefinitions, match=f"scenario.yaml:7: .*{said}"):
        read("advance: 1m", more=more)


@pytest.mark.parametrize(
    ("step", "actual"),
    [
        ("expect: {jobs: {Load: []}}", ["Running"]),
        ("expect: {events: {Order/7: {status: Raised}}}", {"status": "NotRaised"}),
        ("expect: {events: {Feed: {pending: 1}}}", {"pending": 0}),
        ("expect: {runs: {Close: [Open]}}", []),
        ("expect: {phases: {Load: {main: Failed}}}", {"main": "Running"}),
        ("expect: {messages: [hello]}", []),
        ("refused: {type: event.raise, event: Feed}", "accepted"),
        ("invalid: {jobs: {Load: {run: y}}}", "accepted"),
        (
            "do: {type: event.raise, event: Feed, comment: " + "x" * 5000 + "}",
            "refused: the comment is over the limit of 4,096 bytes",
        ),
    ],
    ids=lambda value: str(value)[:40],
)
def test_it_stops_at_the_first_step_that_does_not_hold(read, step, actual):
    result = run_scenario(read(SUBMIT, step, "advance: 1h"))
    assert (result.failure.step, result.failure.line) == (2, 7)
    assert [each.actual for each in result.failure.differences] == [actual]
    assert result.simulation.now.hour == 9


def test_a_later_apply_brings_names_of_its_own(read):
    steps = "apply: {jobs: {New: {run: x}}}", "do: {type: job.submit, job: New}", "advance: 1m"
    scenario = read(*steps, "expect: {jobs: {New: [Failed], Load: []}}", more="outcomes: {New: {exit: 1}}")
    assert run_scenario(scenario).failure is None


def test_a_secret_stays_out_of_the_log(read):
    result = run_scenario(read("do: {type: property.set, name: Key, value: s3cret, secret: true}"))
    assert result.failure is None and b"s3cret" not in encode_lines(result.simulation.log)
