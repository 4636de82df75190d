"""`$NAME`, `${NAME}` and `$$` in the values of `env`.

Only the machine that runs a task knows its inherited environment, so this takes two steps. The rules turn a value that
names a variable into a template, in which every other dollar, a token's too, is doubled. The runner fills it in.
"""

import re
from collections.abc import Callable

from latchlog.engine.model.records import Resolved, Secret
from latchlog.engine.rules.text.tokens import TOKEN

# It matches at every dollar. Group 1 or 2 is a variable's name, and group 3 is a brace that opens no name.
_DOLLAR = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\}|(\{))?", re.ASCII)


def variable_problem(written: str) -> str | None:
    if any(found[3] for found in _dollars_in(written)):
        return "has a ${ that is not ${NAME}; the shell's other forms work only in run, and $$ is a plain dollar"
    return None


def names_variables(written: str) -> bool:
    return "$" in written and any(found[1] or found[2] for found in _dollars_in(written))


def resolve_value(written: str, resolve_tokens: Callable[[str], Resolved]) -> Resolved:
    """The value with its tokens resolved. It is a template if `names_variables(written)`, and else final."""
    if "$" not in written:
        return resolve_tokens(written)
    dollar = "$$" if names_variables(written) else "$"

    def rewrite(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return f"${{{name}}}" if name else dollar + (found[3] or "")

    pieces: list[str | Secret] = []
    for index, part in enumerate(TOKEN.split(written)):
        if index % 2 == 0:
            pieces.append(_DOLLAR.sub(rewrite, part))
            continue
        value = resolve_tokens(f"[[{part}]]")
        for piece in (value,) if isinstance(value, str) else value:
            pieces.append(piece.replace("$", dollar) if isinstance(piece, str) else piece)
    texts = [piece for piece in pieces if isinstance(piece, str)]
    return "".join(texts) if len(texts) == len(pieces) else tuple(filter(None, pieces))


def fill_template(template: Resolved, look_up: Callable[[str], str]) -> Resolved:
    """Fills in the variables. Secrets are left to be revealed, so their dollars stay as they are."""

    def fill(text: str) -> str:
        return _DOLLAR.sub(lambda found: look_up(found[2]) if found[2] else "$", text)

    if isinstance(template, str):
        return fill(template)
    return tuple(fill(piece) if isinstance(piece, str) else piece for piece in template)


def _dollars_in(written: str) -> list[re.Match[str]]:
    return [found for text in TOKEN.split(written)[::2] for found in _DOLLAR.finditer(text)]
