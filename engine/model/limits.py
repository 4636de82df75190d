"""The bounds on input. They are checked before the rules see it, so replay never depends on a setting."""

from msgspec import Struct


class Limits(Struct, frozen=True, kw_only=True):
    request_bytes: int = 16 * 2**20
    batch_commands: int = 10_000
    data_bytes: int = 64 * 2**10
    comment_bytes: int = 4 * 2**10
    name_characters: int = 256
    definitions_bytes: int = 32 * 2**20
    nesting: int = 64
    expression_bytes: int = 4 * 2**10
    live_events: int = 10_000_000
    output_bytes: int = 100 * 2**20
    total_output_bytes: int = 10 * 2**30


# What the rules hold fired commands to, whatever the settings.
DEFAULT_LIMITS = Limits()
