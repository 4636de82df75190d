"""Secrets stay out of everything, and a file's name stays one value, through a real server and a kill."""

import json

from latchlog import Refused, SetProperty
from tests.crashes.harness import serving, start
from tests.smtp import smtp_server
from tests.waiting import until

SECRET = "tr0ub4dor-and-horse"
LEAKING = """
jobs:
  InPieces:
    env: {PASSWORD: "[[Password]]"}
    run: printf %s "${PASSWORD%-and-*}"; sleep 0.2; printf '%s\\n' "-and-${PASSWORD#*-and-}"
  Failing:
    env: {PASSWORD: "[[Password]]"}
    run: echo "bad $PASSWORD" | tee "$LATCHLOG_DESCRIPTION_FILE" >&2; exit 3
    notify: [ops]
    triggers: [{status: Failed, command: "$CONSOLE:DISPLAY,[[$JOB TERMINATION]]"}]
  Missing: {run: ["/no/such/[[Password]]"]}
  Raising: {python: "leaky:fail", env: {PASSWORD: "[[Password]]"}}
  Inline: {python: "leaky:fail", inline: true, env: {PASSWORD: "[[Password]]"}}
"""
REFUSED = [
    {"type": "property.set", "name": "Password", "value": SECRET},
    {"type": "property.set", "name": "a,b", "value": SECRET, "secret": True},
    {"type": "property.set", "name": "Password", "value": SECRET, "secrt": True},
    {"type": "property.set", "name": "Password", "value": [SECRET], "secret": True},
    {"type": "property.set", "name": "Password", "value": SECRET, "secret": True, "request_id": "taken"},
]


async def test_a_secret_is_nowhere(home, tmp_path):
    (tmp_path / "leaky.py").write_text("def fail(task):\n    raise ValueError('bad ' + task.env['PASSWORD'])\n")
    seen = {}
    async with (
        smtp_server(password="another") as mailbox,
        serving(home, f'targets: {{ops: "{mailbox.url("ops:[[Password]]@")}"}}{LEAKING}') as (server, client),
    ):
        await client.execute(SetProperty("Password", SECRET, secret=True))
        await client.execute(SetProperty("Other", 1, request_id="taken"))
        with server.http() as http:
            reader = await client.create_token("reader", "auditor")
            answers = [http.post("/v1/commands", json=command) for command in REFUSED]
            answers.append(http.post("/v1/commands", json=REFUSED[0], headers={"Authorization": f"Bearer {reader}"}))
            answers.append(http.post("/v1/commands", content=json.dumps(REFUSED[0])[:-1]))
        assert all(400 <= answer.status_code < 500 for answer in answers)
        refusals = await client.execute_many(REFUSED)
        assert all(isinstance(each, Refused) for each in refusals)
        seen["errors"] = repr([refusals, [answer.text for answer in answers]])

        jobs = [await client.wait(await client.submit(name)) for name in ("Inline", "Failing", "Missing", "Raising")]
        assert [job.status for job in jobs] == ["Failed"] * 4
        assert all("***" in job.description for job in jobs if job.definition != "Missing")

        async def alerts():
            return [alert for alert in (await client.status()).alerts if alert.kind != "job_failed"]

        assert [alert.kind for alert in await until(alerts)] == ["notification_failed"]
        in_pieces = await client.submit("InPieces")
        server.kill()
        await start(server)
        jobs.append(await client.wait(in_pieces))
        outputs = [b"".join([chunk async for chunk in client.output(job.id)]) for job in jobs]
        assert (outputs[1], outputs[-1]) == (b"bad ***\n", b"***\n")
        seen["reads"] = repr([outputs, jobs, await client.status(), await client.definitions()])
        with server.http() as http, http.stream("GET", "/v1/log/stream?after=0") as stream:
            seen["stream"] = "".join(iter(stream.iter_lines().__next__, "event: caught-up"))
        assert "command.refused" in seen["stream"] and "task.ended" in seen["stream"]
        await client.export(tmp_path / "export.jsonl")
        seen["export"] = (tmp_path / "export.jsonl").read_text()
        assert "task.ended" in seen["export"]
        seen["files in use"] = repr([path.read_bytes() for path in home.rglob("*") if path.is_file()])
    seen |= {path: path.read_text("latin-1") for path in (server.log_file, *home.rglob("*")) if path.is_file()}
    assert [place for place, text in seen.items() if SECRET in text] == []


NAME = "a `touch hit` $(touch hit) 'b' \"c\", d;k=v\n[[x]] [[$JOB NAME]] *.csv"
ARRIVING = """
properties: {x: expanded}
events:
  Arrived: {files: [{directory: inbox, move_to: work, settle: 100ms}]}
  Loaded: {}
jobs:
  Load:
    wait: [{event: Arrived, auto_submit: always, clears: true, clear_comment: "[[$EVENT FILE]]"}]
    env: {FROM_TOKEN: "[[$EVENT FILE]]"}
    phases:
      - name: load
        tasks:
          shell: {run: 'printf %s "$LATCHLOG_EVENT_FILE" > by.variable; printf %s "$FROM_TOKEN" > by.env'}
          vector: {run: [sh, -c, 'printf %s "$*" > "by.argument.$#"', sh, "[[$EVENT FILE]]"]}
    raise: [{event: Loaded, comment: "[[$EVENT FILE]]"}]
    triggers:
      - {status: FinishedOk, command: "$PROPERTY:SET,Last,[[$EVENT FILE]]"}
      - {status: FinishedOk, command: "$CONSOLE:DISPLAY,[[$EVENT FILE]]"}
      - {status: FinishedOk, command: "$JOB:ADD,,,Archive,,FILE=[[$EVENT FILE]]"}
  Archive:
    parameters: {FILE: null}
    run: [sh, -c, 'printf %s "$1" > by.parameter; cat "$FILE" > content', sh, "[[FILE]]"]
"""


async def test_an_odd_file_name_is_one_literal_value_everywhere(home, tmp_path):
    (tmp_path / "inbox").mkdir()
    async with serving(home, ARRIVING) as (server, client):
        server.kill()
        (tmp_path / "inbox" / NAME).write_text("rows")
        await start(server)
        [archive] = await until(lambda: client.jobs("Archive"))
        assert (await client.wait(archive.id)).status == "FinishedOk"
        [arrived], [loaded] = await client.events("Arrived"), await client.events("Loaded")
        values = [arrived.data["path"], arrived.clear_comment, loaded.comment, archive.parameters["FILE"]]
        values += [entry.text async for entry in client.entries() if entry.type == "message.posted"]
        values.append((await client.status()).properties["Last"])
    values += [(tmp_path / f"by.{way}").read_text() for way in ("variable", "env", "argument.1", "parameter")]
    assert values == [str(tmp_path.resolve() / "work" / NAME)] * 10
    assert (tmp_path / "content").read_text() == "rows"
    assert not list(tmp_path.rglob("hit"))
