"""Loads definitions that a test writes inline."""

from pathlib import Path
from textwrap import dedent

import pytest

from latchlog.adapters.definitions import definitions_from, parse_documents
from latchlog.engine.model.errors import InvalidDefinitions

EVERYTHING = Path(__file__).with_name("everything.yaml")


def loaded(text):
    [document] = parse_documents(dedent(text).lstrip("\n").encode(), "/project/latchlog.yaml")
    return definitions_from(document, "/project/latchlog.yaml")


def problems_of(text):
    with pytest.raises(InvalidDefinitions) as refusal:
        loaded(text)
    return refusal.value.problems
