"""A real SMTP server on loopback that keeps what it receives."""

import asyncio
import socket
from contextlib import asynccontextmanager
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import NamedTuple

from aiosmtpd.smtp import SMTP, AuthResult

from tests.waiting import until


class Mail(NamedTuple):
    recipients: list[str]
    message: EmailMessage

    @property
    def text(self):
        return self.message.get_content().replace("\r\n", "\n")


class Mailbox:
    """`refusals` holds the replies to give an address before accepting it. While `accepting` is unset, mail hangs."""

    def __init__(self, port, password):
        self.port = port
        self.password = password
        self.mails = []
        self.refusals = {}
        self.attempts = 0
        self.accepting = asyncio.Event()
        self.accepting.set()

    def url(self, login=""):
        """An Apprise URL for this server. `login` is like `user:[[Password]]@`."""
        return f"mailto://{login}127.0.0.1:{self.port}?from=latchlog@example.com&to=ops@example.com"

    async def received(self, count=1):
        await until(lambda: len(self.mails) >= count)
        return self.mails

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.attempts += 1
        await self.accepting.wait()
        if self.refusals.get(address):
            return self.refusals[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(Mail(envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return "250 OK"

    def authenticate(self, server, session, envelope, mechanism, login):
        return AuthResult(success=login.password.decode() == self.password, handled=False)


@asynccontextmanager
async def smtp_server(password=None):
    """Serves in the running loop, so a test must not block that loop while it waits for mail."""
    listener = socket.create_server(("127.0.0.1", 0))
    mailbox = Mailbox(listener.getsockname()[1], password)
    sessions = []

    def session():
        sessions.append(SMTP(mailbox, hostname="localhost", authenticator=mailbox.authenticate, auth_require_tls=False))
        return sessions[-1]

    server = await asyncio.get_running_loop().create_server(session, sock=listener)
    try:
        yield mailbox
    finally:
        server.close()
        for open_session in sessions:
            if open_session.transport:
                open_session.transport.abort()
        await server.wait_closed()
