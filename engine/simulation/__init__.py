"""The rules on a virtual clock, for scenarios and forecasts."""
