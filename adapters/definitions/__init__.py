"""Turns the files people write into checked definitions, and back."""

from latchlog.adapters.definitions.conversion import convert
from latchlog.adapters.definitions.dumping import dump
from latchlog.adapters.definitions.json_schema import schema
from latchlog.adapters.definitions.loading import Loaded, definitions_from, load, source_of
from latchlog.adapters.definitions.nodes import Node, parse_documents, read_documents

__all__ = [
    "Loaded",
    "Node",
    "convert",
    "definitions_from",
    "dump",
    "load",
    "parse_documents",
    "read_documents",
    "schema",
    "source_of",
]
