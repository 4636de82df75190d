"""The forms in which ordinary programs print a secret: in part, quoted, escaped or encoded."""

import base64
import html
import json
import os
import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

# A shorter form, such as a line that holds only `}`, tells nothing and would be found everywhere.
_SHORTEST_FORM_BYTES = 4
# A key inside a JSON document has its line ends escaped.
_LINE_END = re.compile(r"[\r\n]|\\[rn]")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
# The punctuation that different libraries leave as it is when they percent-encode.
_UNENCODED = ("", "/", "!*'()", "!$&'()*+,;=", "!#$%&'()*+,/:;=?@[]")
_URL_SAFE = bytes.maketrans(b"+/", b"-_")


@lru_cache(maxsize=1024)
def forms_of(secret: bytes) -> frozenset[bytes]:
    """All that is masked for one secret. White space around it is left out, since programs often drop it."""
    text = os.fsdecode(secret).strip()
    passwords = [form for password in _URL_PASSWORD.findall(text) for form in (password, unquote(password))]
    lines = [line.strip() for line in _LINE_END.split(text)]
    forms = {os.fsencode(form) for part in {text, *passwords, *lines} for form in _escaped(part)}
    for whole in (text, *passwords):
        forms.update(_encoded(os.fsencode(whole)))
    return frozenset({os.fsencode(text), *(form for form in forms if len(form) >= _SHORTEST_FORM_BYTES)})


def _escaped(text: str) -> Iterator[str]:
    raw = os.fsencode(text)
    yield text
    yield from (literal[1:-1] for literal in (repr(text), ascii(text), repr(raw)[1:]))
    yield from (json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
    # Go's JSON escapes these three too.
    yield re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False)[1:-1])
    if "'" in text:
        yield shlex.quote(text)[1:-1]
        yield text.replace("'", "'\\''")
    yield html.escape(text, quote=False)
    yield from (html.escape(text).replace("&#x27;", apostrophe) for apostrophe in ("&#x27;", "&#39;", "&apos;", "'"))
    for encoded in (quote_plus(raw), *(quote(raw, safe=safe) for safe in _UNENCODED)):
        yield encoded
        yield re.sub("%..", lambda found: found[0].lower(), encoded)


def _encoded(secret: bytes) -> Iterator[bytes]:
    yield secret.hex().encode()
    yield secret.hex().upper().encode()
    forms = [base64.b64encode(secret), base64.b64encode(secret + b"\n")]
    # Inside a longer text, as in `user:password`, Base64 gives one of three forms, by how many bytes come before it.
    for before in range(3):
        first = -(-before * 8 // 6)
        last = (before + len(secret)) * 8 // 6
        forms.append(base64.b64encode(bytes(before) + secret)[first:last])
    for form in forms:
        yield form
        yield form.translate(_URL_SAFE)
