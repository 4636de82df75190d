"""The secrets that a home holds."""

from latchlog.adapters.secrets import retirement, vault


def retire_quickly(monkeypatch):
    monkeypatch.setattr(retirement, "LOOK_EVERY_S", 0.01)
    monkeypatch.setattr(vault, "_QUIET_S", 0.3)


def values_in(home):
    return vault.FileVault(home).values()
