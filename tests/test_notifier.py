import asyncio
import json
import logging
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from latchlog.adapters.notifications.notifier import MAX_SENDS_PER_TARGET, RETRY_DELAYS_S, AppriseNotifier
from latchlog.adapters.secrets.vault import FileVault
from latchlog.engine.model.entries import UNSTAMPED, NotificationRequested
from latchlog.engine.model.records import Secret
from tests.smtp import smtp_server
from tests.socks import socks_proxy
from tests.waiting import until

PASSWORD = "hunter2/@:?&#% +x"


class Reports(list):
    async def report(self, report):
        self.append(report)


def request(url, position=7, target="ops", subject="Load failed", text="exit 3", **addresses):
    return NotificationRequested(position, *UNSTAMPED[1:], target, url, subject, text, **addresses)


def with_secret(url, secret):
    before, after = url.split("[[]]")
    return before, secret, after


@pytest.fixture
def vault(tmp_path):
    return FileVault(tmp_path)


@pytest.fixture
async def secret(vault):
    return Secret("Password", await vault.store("Password", PASSWORD))


@pytest.fixture
async def mailbox():
    async with smtp_server(PASSWORD) as mailbox:
        yield mailbox


@pytest.fixture
def deliver(vault, tmp_path):
    async def deliver(notification):
        """Returns the error reported."""
        reports = Reports()
        async with AppriseNotifier(reports, vault, tmp_path, (0, 0)) as notifier:
            notifier.send(notification, "abc-7")
            notifier.send(notification, "abc-7")
            await until(lambda: reports)
        assert [report.id for report in reports] == [7]
        return reports[0].error

    return deliver


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.statuses, server.url = [], [], f"json://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


async def test_mail_arrives_once_as_plain_text_with_its_id(deliver, mailbox):
    assert await deliver(request(mailbox.url(), text="<b>Zoë</b> & \\n\n.\nend")) is None
    [mail] = mailbox.mails
    assert mail.recipients == ["ops@example.com"]
    assert (mail.message["Subject"], mail.message["X-Latchlog-Id"]) == ("Load failed", "abc-7")
    assert mail.message.get_content_type() == "text/plain"
    assert mail.text.strip() == "<b>Zoë</b> & \\n\n.\nend\n\nNotification abc-7"


async def test_each_address_gets_one_copy(deliver, mailbox):
    to, cc, bcc = ("a@example.com", "o'b+x@example.com"), ("c@example.com",), ("d@example.com",)
    assert await deliver(request(mailbox.url(), to=to, cc=cc, bcc=bcc)) is None
    assert sorted(address for mail in mailbox.mails for address in mail.recipients) == sorted(to + cc + bcc)
    assert mailbox.mails[0].message["Cc"] == "c@example.com"
    assert not any("d@example.com" in str(mail.message) for mail in mailbox.mails)


async def test_a_subject_adds_no_header(deliver, mailbox):
    assert await deliver(request(mailbox.url(), subject="Hi\r\nBcc: x@example.com")) is None
    [mail] = mailbox.mails
    assert (mail.recipients, mail.message["Bcc"]) == (["ops@example.com"], None)


@pytest.mark.parametrize("field", ["to", "cc", "bcc"])
@pytest.mark.parametrize("address", ["a@example.com\nX: y", "a@example.com&bcc=b@example.com", "[[Nobody]]"])
async def test_a_bad_address_is_an_error(deliver, mailbox, field, address):
    assert "not an e-mail address" in await deliver(request(mailbox.url(), **{field: (address,)}))
    assert mailbox.attempts == 0


async def test_a_password_of_any_characters_logs_in(deliver, mailbox, secret):
    assert await deliver(request(with_secret(mailbox.url("ops:[[]]@"), secret))) is None
    assert await deliver(request(mailbox.url("ops:wrong@"))) == "the mail server answered 535"
    assert len(mailbox.mails) == 1


async def test_a_secret_may_be_the_whole_url(deliver, mailbox, vault):
    assert await deliver(request((Secret("Url", await vault.store("Url", mailbox.url())),))) is None
    assert len(mailbox.mails) == 1


async def test_only_the_deferred_recipient_is_retried(deliver, mailbox):
    mailbox.refusals["b@example.com"] = ["451 Later", "451 Later"]
    assert await deliver(request(mailbox.url(), to=("a@example.com", "b@example.com"))) is None
    assert [mail.recipients for mail in mailbox.mails] == [["a@example.com"], ["b@example.com"]]


@pytest.mark.parametrize("field", ["to", "cc"])
async def test_a_refused_recipient_is_reported_at_once(deliver, mailbox, field):
    mailbox.refusals["b@example.com"] = ["550 Unknown"]
    assert await deliver(request(mailbox.url(), **{field: ("b@example.com",)})) == "the mail server answered 550"


async def test_it_gives_up_in_the_end(deliver):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        error = await deliver(request(f"mailto://127.0.0.1:{unserved.getsockname()[1]}?from=a@example.com"))
    assert error == "Connection refused; gave up after 3 attempts"
    assert 23 < sum(RETRY_DELAYS_S) / 3600 < 25


async def test_other_services_carry_the_id_and_retry(deliver, webhook):
    webhook.statuses = [503]
    assert await deliver(request(webhook.url)) is None
    assert [body["message"] for _, body in webhook.posts] == ["exit 3\n\nNotification abc-7"] * 2
    assert "mailto://" in await deliver(request(webhook.url, to=("a@example.com",)))


async def test_no_secret_is_logged_or_reported(deliver, webhook, secret, caplog):
    caplog.set_level(1)
    webhook.statuses = [503, 404]
    assert await deliver(request((webhook.url + "/", secret))) == "the server answered 404"
    assert "hunter2" in webhook.posts[0][0]
    error = await deliver(request(("nonesuch://", secret)))
    assert "can't use the target's URL" in error
    assert "will be retried: the server answered 503" in caplog.text
    assert "hunter2" not in caplog.text + error
    logging.getLogger("apprise").warning("from the embedding program")
    assert "from the embedding program" in caplog.text


async def test_a_missing_secret_or_library_is_named(deliver, mailbox, monkeypatch):
    assert "'Gone'" in await deliver(request(with_secret(mailbox.url("ops:[[]]@"), Secret("Gone", "0" * 32))))
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "latchlog[notify]" in await deliver(request(mailbox.url()))


async def test_a_hanging_target_holds_up_neither_others_nor_exit(vault, mailbox, webhook, tmp_path):
    mailbox.accepting.clear()
    reports = Reports()
    async with asyncio.timeout(60), AppriseNotifier(reports, vault, tmp_path) as notifier:
        for position in range(1, 30):
            notifier.send(request(mailbox.url(), position), str(position))
        await until(lambda: mailbox.attempts >= MAX_SENDS_PER_TARGET)
        notifier.send(request(webhook.url, 99, "hook"), "99")
        await until(lambda: reports)
    assert mailbox.attempts == MAX_SENDS_PER_TARGET
    assert [(report.id, report.error) for report in reports] == [(99, None)]


@pytest.mark.parametrize("letter", ["x", "é", "\U0001f600"])
async def test_a_message_is_cut_to_what_a_chat_service_takes_and_keeps_its_id(deliver, webhook, monkeypatch, letter):
    from apprise.plugins.discord import NotifyDiscord

    monkeypatch.setattr(NotifyDiscord, "notify_url", f"http://127.0.0.1:{webhook.server_port}")
    description = letter * 1200
    text = f"Load failed: {description}\n{description}\nNo such file"
    assert await deliver(request(f"discord://{'1' * 24}/{'t' * 64}", subject=f"Load: {description}", text=text)) is None
    [(_, post)] = webhook.posts
    assert 1900 < len(post["content"].encode()) <= 2000
    assert "Load failed: " in post["content"] and post["content"].endswith("No such file\n\nNotification abc-7")


async def test_a_message_goes_through_a_socks_proxy(deliver, webhook, monkeypatch):
    async with socks_proxy(monkeypatch, webhook.server_port) as relayed:
        assert await deliver(request(webhook.url)) is None
    assert (len(relayed), len(webhook.posts)) == (1, 1)
