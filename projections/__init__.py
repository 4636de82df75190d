"""The state, and the pure folds that build it from entries."""
