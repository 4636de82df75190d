"""Alerts and notifications about a job of a fan-out say which item it has."""

import pytest

from tests.rules.harness import giving, goes


def fanned_out(given, item="north", job="", **outcome):
    definitions = f"""
    targets: {{ops: "json://127.0.0.1:1"}}
    events: {{Never: {{}}}}
    properties: {{Word: text}}
    jobs: {{Split: {{run: x}}, Each: {{run: x, parameters: {{ITEM: null}}, {job}}}}}
    workflows:
      W:
        jobs: {{Split: {{}}, Each: {{after: Split, for_each: {{job: Split, as: ITEM, result: items}}}}}}"""
    sim = given(definitions, outcomes={"Split": giving(items=[item]), "Each": goes(**outcome)})
    sim.build()
    sim.wait("2h")
    return sim


@pytest.mark.parametrize(
    ("kind", "job", "outcome"),
    [
        ("run_blocked", "", {"exit": 1}),
        ("late", "max_run_time: 5m", {"takes": "9h"}),
        ("missed_latest_start", "wait: [Never], latest_start_after: 5m", {}),
        ("condition_failed", "triggers: [{expression: int(properties.Word) > 1, command: '$JOB:KILL'}]", {}),
        ("command_refused", "triggers: [{status: FinishedOk, command: '$JOB:KILL'}]", {}),
    ],
)
def test_an_alert_names_the_item(given, kind, job, outcome):
    sim = fanned_out(given, job=job, **outcome)
    (alert,) = (each for each in sim.entries("alert.raised") if each.kind == kind)
    assert f"Each ({sim.job('Each').id}, item “north”)" in alert.text


def test_a_warning_that_it_will_be_late_names_the_item(given):
    sim = fanned_out(given, job="due: '12:30'", takes="1h")
    sim.build(force=True)
    sim.send("queue.hold", queue="default")
    sim.wait("1h")
    assert "item “north”) for 2027-03-01 is due at" in sim.alert_text("at_risk")


@pytest.mark.parametrize("job", ["notify: [ops]", "notify: [ops], approval: {}"])
@pytest.mark.parametrize(
    ("item", "shown"), [("Zürich", "“Zürich”"), ("a\r\nb", r"“a\r\nb”"), ("", "“”"), ("x" * 500, f"“{'x' * 80}…”")]
)
def test_a_notification_names_the_item_in_one_short_line(given, job, item, shown):
    sim = fanned_out(given, item, job)
    (message,) = sim.entries("notification.requested")
    name = f"Each ({sim.job('Each').id}, item {shown})"
    assert message.subject.startswith(name)
    assert message.text.startswith(f"Job {name} for")
