"""A `notify` target that asks for output gets the last lines, masked, and the log does not."""

from anyio import to_thread

from latchlog import SetProperty
from tests.agent.harness import Agent
from tests.crashes.harness import serving
from tests.smtp import smtp_server

JOBS = """
jobs:
  Here: &job
    run: seq 1000 1100; printf 'key %s \\033[31m\\377\\n' "$WORD"; exit 3
    env: {WORD: "[[Word]]"}
    notify: [plain, {target: ops, output: 3}]
  There: {<<: *job, agent: one}
"""


async def test_the_last_lines_are_sent_from_the_engines_machine_and_from_an_agent(home, tmp_path):
    async with (
        smtp_server("") as mailbox,
        serving(home, f'targets: {{ops: "{mailbox.url()}", plain: "{mailbox.url()}"}}{JOBS}') as (server, client),
    ):
        await client.execute(SetProperty("Word", "s3cret-word", secret=True))
        agent = Agent(tmp_path / "agent", "one", [server.url], await client.create_token("one", "agent")).start()
        try:
            await client.submit("Here"), await client.submit("There")
            texts = [mail.text for mail in await mailbox.received(4)]
        finally:
            await to_thread.run_sync(agent.stop)
        logged = [entry.text async for entry in client.entries(types=["notification.requested"])]
    assert sum("Last lines of main/main:\n1099\n1100\nkey *** [31m\ufffd\n" in text for text in texts) == 2
    assert sum("Last lines" in text for text in texts) == 2
    assert len(logged) == 4 and not any("1099" in text for text in logged)
