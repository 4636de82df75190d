"""One-time codes, which carry a token into a browser without the token being in a URL."""

import secrets
import time
from collections.abc import Callable

from latchlog.adapters.access.tokens import digest_of
from latchlog.engine.model.errors import Refused

LIFETIME_S = 60
MOST_PER_TOKEN = 20


class SignInCodes:
    """The codes that have not been used. They are kept in memory only, so a restart ends them."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._open: dict[str, tuple[str, float]] = {}

    def issue(self, token: str) -> str:
        self._drop_expired()
        if sum(held == token for held, _ in self._open.values()) >= MOST_PER_TOKEN:
            raise Refused("conflict", f"this token has {MOST_PER_TOKEN} unused sign-in codes; wait a minute")
        code = secrets.token_urlsafe(24)
        self._open[digest_of(code)] = (token, self._clock() + LIFETIME_S)
        return code

    def redeem(self, code: str) -> str | None:
        self._drop_expired()
        token, _ = self._open.pop(digest_of(code), (None, 0))
        return token

    def _drop_expired(self) -> None:
        now_s = self._clock()
        self._open = {digest: held for digest, held in self._open.items() if held[1] > now_s}
