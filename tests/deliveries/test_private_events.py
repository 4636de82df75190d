"""Private events through streams."""

import json

import latchlog
from tests.audit.private_data import ADA, files_holding
from tests.deliveries.helpers import caught_up, entered_by
from tests.deliveries.jetstream import add_stream, inward
from tests.engines import logged
from tests.folders import written
from tests.waiting import until


async def test_private_events_are_encrypted_coming_in_and_decrypted_going_out_until_erased(
    tmp_path, nats_server, receiver
):
    text = f"""
events: {{Order: {{private: true}}, Other: {{private: true}}, Keyed: {{}}}}
streams:
  hook: {{webhook: "{receiver.url}", types: [event.raised]}}
{inward(nats_server.url)}"""
    await add_stream(nats_server, "raises.*")
    async with latchlog.open(tmp_path / "home", written(tmp_path, text)) as engine, nats_server.jetstream() as js:
        for event in "Other", "Order":  # The first is outside the stream's scope.
            await js.publish("raises.shop", json.dumps({"type": "event.raise", "event": event, "data": ADA}).encode())
        (entry,) = await entered_by(engine, 1)
        assert len(await logged(engine, "command.refused")) == 1
        await caught_up(engine, "hook")
        assert not files_holding(tmp_path / "home", ADA)
        await engine.erase("Order")
        await engine.rewind_stream("hook", entry.position - 1)
        await until(lambda: len(receiver.requests) == 2)
        assert [request.event["data"]["data"] for request in receiver.requests] == [ADA, "(erased)"]
