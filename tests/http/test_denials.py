"""A denial says what was refused, in the caller's words, and who may do it."""

import pytest

import latchlog
from latchlog.adapters.http.denials import action_of
from latchlog.adapters.http.routes import ROUTES
from tests.cli.running import Cli
from tests.http.helpers import new_token


def test_every_route_that_can_be_denied_has_words():
    for route in ROUTES:
        if route.needs is not None and (route.needs != "identify" or not route.narrows):
            assert "/" not in action_of(route)


@pytest.mark.parametrize(
    ("grant", "call", "words"),
    [
        (["producer"], lambda c: c.jobs(), "reading jobs; that takes the role admin, operator or auditor"),
        (["producer"], lambda c: c.submit("Nothing"), "the command job.submit; that takes the role admin or operator"),
        (["auditor"], lambda c: c.raise_event("Bulk"), "admin or operator, though a producer may raise"),
        (["operator"], lambda c: c.apply({}), "in force; that takes the role admin or deployer"),
        (["operator"], lambda c: c.verify(), "verify, replay); that takes the role admin or auditor"),
        (["operator"], lambda c: c.tokens(), "role operator, which does not allow listing tokens"),
        (["auditor", "Pay.*"], lambda c: c.definitions(), "reading the definitions; that takes a token with no scope"),
    ],
)
async def test_a_denial_names_the_action_and_the_roles(server, grant, call, words):
    async with server.connect(new_token(server, *grant)) as client:
        with pytest.raises(latchlog.Refused) as caught:
            await call(client)
    assert words in str(caught.value)
    assert "/v1" not in str(caught.value)


def test_a_backup_is_denied_as_a_backup_and_not_for_its_first_step(server, tmp_path):
    env = {"LATCHLOG_URL": server.url, "LATCHLOG_TOKEN": new_token(server, "operator")}
    assert Cli(tmp_path).error("backup", "copy", env=env).endswith("backing up the log; that takes the role admin")
