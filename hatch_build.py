"""Gives the build its list of dependencies, less those that cannot be installed on this machine's C library."""

import sysconfig
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class Dependencies(MetadataHookInterface):
    """No environment marker tells musl, as on Alpine, from glibc. So that one choice is made when installing."""

    def update(self, metadata: dict[str, Any]) -> None:
        is_musl = "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "")
        metadata["dependencies"] = self.config["dependencies"] + ([] if is_musl else self.config["unless-musl"])
