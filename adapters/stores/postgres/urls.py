"""Reads a PostgreSQL URL as libpq would. asyncpg knows only some of its options, and sends the rest to the server."""

import os
import re
import ssl
from itertools import zip_longest
from urllib.parse import parse_qsl, urlencode

from latchlog.engine.model.errors import LatchlogError

DEFAULT_SCHEMA = "latchlog"
CONNECT_TIMEOUT_S = 5

_URL = re.compile(
    r"postgres(?:ql)?://(?P<user>[^@/?#]*@)?(?P<hosts>[^@/?#]*)(?P<path>/[^@?#]*)?(?:\?(?P<options>[^@#]*))?",
    re.IGNORECASE,
)
_SCHEMA = re.compile("[a-z_][a-z0-9_]{0,62}")

_FILE_OPTIONS = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_DRIVER_OPTIONS = {
    *_FILE_OPTIONS,
    *("host", "port", "dbname", "database", "user", "password", "passfile", "service", "target_session_attrs"),
    *("sslmode", "sslpassword", "sslnegotiation", "ssl_min_protocol_version", "ssl_max_protocol_version"),
    *("krbsrvname", "gsslib", "options", "application_name"),
}
# Heartbeats find a dead server, only the primary is used, and text always travels as UTF-8.
_NEEDLESS_OPTIONS = {
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"),
    *("load_balance_hosts", "client_encoding", "fallback_application_name", "sslcompression"),
}
# What the driver cannot do, with the values that don't ask for it. To ignore the others would be less safe than asked.
_UNSUPPORTED_OPTIONS = {
    "channel_binding": ("disable", "prefer"),
    "gssencmode": ("disable", "prefer"),
    "sslcertmode": ("allow",),
    "sslsni": ("1",),
    "requiressl": ("0",),
    "hostaddr": (),
    "require_auth": (),
    "requirepeer": (),
    "sslcrldir": (),
}


class StoreUrl:
    """A store's URL, taken apart. As text it has neither user nor password, and is safe to show.

    `dsns` has a URL for the driver for each host. `settings` are the options that are meant for the server."""

    def __init__(self, url: str) -> None:
        parts = _URL.fullmatch(url.strip())
        if parts is None:
            raise LatchlogError(
                "the store's URL must read postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with any @, /, ? or # in the user or password written as %40, %2F, %3F or %23"
            )
        user, hosts, path = parts["user"] or "", parts["hosts"], parts["path"] or ""
        options = dict(parse_qsl(parts["options"] or ""))
        self.schema = options.pop("schema", DEFAULT_SCHEMA)
        if not _SCHEMA.fullmatch(self.schema):
            raise LatchlogError("the store's schema must be at most 63 lower-case letters, digits and underscores")
        self.connect_timeout_s = _connect_timeout_s(options.pop("connect_timeout", "0"))
        _refuse_unsupported(options)
        for_driver = {"target_session_attrs": "primary", "application_name": "latchlog"}
        for_driver |= {name: value for name, value in options.items() if name in _DRIVER_OPTIONS}
        for_driver |= _system_certificates(options)
        _refuse_unreadable_files(for_driver)
        known = {*_DRIVER_OPTIONS, *_NEEDLESS_OPTIONS, *_UNSUPPORTED_OPTIONS}
        self.settings = {name: value for name, value in options.items() if name not in known}
        self.dsns = [
            f"postgresql://{user}{host}{path}?{urlencode(for_driver | place)}"
            for host, place in _each_host(hosts, options)
        ]
        self._shown = f"postgresql://{hosts}{path}" + f"?schema={self.schema}" * (self.schema != DEFAULT_SCHEMA)

    def __str__(self) -> str:
        return self._shown


def _each_host(hosts: str, options: dict[str, str]) -> list[tuple[str, dict[str, str]]]:
    """Each host, either as it stands before the path or as the options that name it."""
    if hosts or "service" in options:
        return [(host, {}) for host in hosts.split(",")]
    names = options.get("host", os.environ.get("PGHOST", "")).split(",")
    ports = options.get("port", os.environ.get("PGPORT", "")).split(",")
    if len(ports) not in (1, len(names)):
        raise LatchlogError("the store's `port` must list one port, or one for each `host`")
    return [("", {"host": name, "port": port}) for name, port in zip_longest(names, ports, fillvalue=ports[0])]


def _connect_timeout_s(text: str) -> int:
    if not re.fullmatch("[0-9]{1,6}", text):
        raise LatchlogError("connect_timeout in the store's URL must be a whole number of seconds")
    return int(text) or CONNECT_TIMEOUT_S


def _refuse_unsupported(options: dict[str, str]) -> None:
    for name, harmless in _UNSUPPORTED_OPTIONS.items():
        if name in options and options[name] not in harmless:
            remedy = f"write {name}={harmless[-1]}" if harmless else "remove it"
            raise LatchlogError(
                f"the store's URL has {name}={options[name][:80]}, which Latchlog's driver cannot do; {remedy}, "
                "and use sslmode=verify-full to be sure of the server"
            )


def _system_certificates(options: dict[str, str]) -> dict[str, str]:
    """The options that `sslrootcert=system` stands for, if it is asked for."""
    if options.get("sslrootcert", os.environ.get("PGSSLROOTCERT")) != "system":
        return {}
    if options.get("sslmode", "verify-full") != "verify-full":
        raise LatchlogError("sslrootcert=system needs sslmode=verify-full, since anyone can get a public certificate")
    if (bundle := ssl.get_default_verify_paths().cafile) is None:
        raise LatchlogError("sslrootcert=system finds no certificates on this machine; name a file of them instead")
    return {"sslrootcert": bundle, "sslmode": "verify-full"}


def _refuse_unreadable_files(options: dict[str, str]) -> None:
    for name in _FILE_OPTIONS:
        if name in options and not os.access(options[name], os.R_OK):
            raise LatchlogError(f"{name} in the store's URL names {options[name]}, which cannot be read")
