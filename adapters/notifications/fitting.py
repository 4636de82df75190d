"""Cuts a message to what its service takes. Apprise would send it whole, or cut off its end, where the id is."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from apprise import NotifyBase

_CUT = " [...] "
# Room for what Apprise puts around a title that it moves into the body.
_MARKUP = 20


def fitted(service: "NotifyBase", title: str, text: str, footer: str) -> tuple[str, str]:
    """The title and the body to send. The body ends with `footer`."""
    room = service.body_maxlen
    if service.title_maxlen > 0:
        title = _shortened(title, service.title_maxlen)
    if service.title_maxlen <= 0 or service.overflow_amalgamate_title:
        title = _shortened(title, room // 3)
        room -= len(title.encode()) + _MARKUP
    gap = "\n\n"
    if service.body_max_line_count > 0:
        text, gap = " ".join(text.split()), " "
    if service.overflow_mode not in ("split", "attach"):  # Else the target's URL says what to do with the rest.
        text = _shortened(text, room - len(gap + footer))
    return title, f"{text}{gap}{footer}".lstrip("\n")


def _shortened(text: str, most_bytes: int) -> str:
    """Keeps the start, which says what happened, and the end, where output says why.

    Services count bytes, characters or UTF-16 units. What fits in bytes fits in all three."""
    data = text.encode()
    if len(data) <= most_bytes:
        return text
    if (half := (most_bytes - len(_CUT)) // 2) <= 0:
        return ""
    return data[:half].decode(errors="ignore") + _CUT + data[-half:].decode(errors="ignore")
