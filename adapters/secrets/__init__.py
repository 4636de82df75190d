"""Secret values, which are kept encrypted and out of the log."""
