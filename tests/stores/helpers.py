"""Commits to put in a store, and what a store says when it refuses to open."""

import traceback
from datetime import UTC, datetime

import pytest

import latchlog
from latchlog.engine.model.commits import seal
from latchlog.engine.model.entries import MessagePosted
from latchlog.engine.model.errors import LatchlogError

NOW = datetime(2027, 3, 1, 9, tzinfo=UTC)


def commit_after(head, *texts):
    entries = [MessagePosted(head.position + n, NOW, "ann", None, text, "info") for n, text in enumerate(texts, 1)]
    return seal(entries, head)[0]


async def fill(store, *groups):
    commits = []
    for texts in groups:
        commits.append(commit_after(await store.head(), *texts))
        await store.append(commits[-1])
    return commits


async def refusal_to_open(home, url):
    with pytest.raises(LatchlogError) as caught:
        await latchlog.open(home, store=url).__aenter__()
    return "".join(traceback.format_exception(caught.value))
