"""How the engine's sentences set people's own text apart from the names that they mention.

A token with a scope is shown no name outside it. If a name were hidden in text that the token wrote, it would learn
that the name exists. So a sentence that repeats such text does so in one of the forms here, or with `repr`, and
`engine/log/redaction.py` looks for no name in those.
"""

import re

_WORD = r"[\w@%+=:./-]+"
_QUOTATION = r"“[^”]*”"
# What `as_key` gives. It follows an event's name and a slash.
KEY = re.compile(f"{_WORD}|{_QUOTATION}")
OWN_WORDS = re.compile(
    rf"""
    {_QUOTATION}
    # In a command line to copy, as `shlex.quote` writes it.
    | --key\ (?:{_WORD}|'[^']*'|"'")+
    # These end in text that can't be quoted. Escapes would keep a secret from being masked, and CEL words the other.
    | (?:cannot\ run|invalid\ regular\ expression:)\ .*
    """,
    re.VERBOSE | re.DOTALL,
)
# Text as `repr` writes it, which may be a name or not. It may have lost its end to a limit on length.
LITERAL = re.compile(r"""(?<!\w)(?P<mark>['"])(?P<text>(?:\\.?|[^\\])*?)(?:(?P=mark)|\Z)""", re.DOTALL)


def quoted(text: str) -> str:
    """A description, a comment or a file's name, for a sentence. Nothing in it can end the quotation."""
    return "“" + text.replace("“", '"').replace("”", '"') + "”"


def as_key(key: str) -> str:
    """An event's key, in quotes only if a reader could not tell where it ends."""
    return key if re.fullmatch(_WORD, key) else quoted(key)
