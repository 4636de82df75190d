"""The URLs of notification targets: checking them, and filling in their secrets."""

import re
from importlib.util import find_spec
from urllib.parse import quote

from anyio import to_thread

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Problem, suggestion
from latchlog.engine.model.records import Resolved
from latchlog.engine.ports import Vault

NEEDS_APPRISE = "notifications need Apprise; run `pip install 'latchlog[notify]'`"
_SCHEME = re.compile(r"([\w+.-]+)://")


async def target_warnings(definitions: Definitions) -> list[str]:
    """Warnings about targets that can be sent nothing, given at apply and at start: no alert could tell of them."""
    if not definitions.targets:
        return []
    if find_spec("apprise") is None:
        return [f"this engine can send nothing to its targets: {NEEDS_APPRISE}"]
    return [problem.message for problem in await to_thread.run_sync(unknown_schemes, definitions)]


def unknown_schemes(definitions: Definitions) -> list[Problem]:
    """The targets that Apprise has no service for, if it is installed. Blocks while it loads its plugins."""
    if not definitions.targets or find_spec("apprise") is None:
        return []
    from apprise import NotificationManager

    # Some services are also known by their own web addresses.
    known = {"http", "https", *NotificationManager().schemas()}  # type: ignore[no-untyped-call]
    problems = []
    for name, url in definitions.targets.items():
        if (scheme := _SCHEME.match(url)) and scheme[1].lower() not in known:
            message = f"the target {name} can be sent nothing: Apprise has no service {scheme[0]}"
            problems.append(Problem(message + suggestion(scheme[1], known), ("targets", name), warning=True))
    return problems


def revealed_url(template: Resolved, vault: Vault) -> str:
    """The URL with its secrets filled in. They are percent-encoded, except one that supplies the scheme."""
    url = ""
    for piece in (template,) if isinstance(template, str) else template:
        text = vault.reveal((piece,))
        url += quote(text, safe="") if "://" in url and not isinstance(piece, str) else text
    return url
