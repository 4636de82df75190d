"""Turns the files people write into checked definitions, and back.

`nodes` parses YAML into text, lists and mappings that remember their lines. `conversion` turns those into the model's
types, through `shorthands` and `scalars`. `loading` joins the files and runs the checks. `dumping` goes the other way.
`from_python` makes the same nodes from an App or a mapping.
"""

from latchlog.adapters.definitions.conversion import convert
from latchlog.adapters.definitions.dumping import dump
from latchlog.adapters.definitions.json_schema import schema
from latchlog.adapters.definitions.loading import definitions_from, load, load_object, source_of
from latchlog.adapters.definitions.nodes import Node, parse_documents, read_documents

__all__ = [
    "Node",
    "convert",
    "definitions_from",
    "dump",
    "load",
    "load_object",
    "parse_documents",
    "read_documents",
    "schema",
    "source_of",
]
