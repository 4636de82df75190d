"""The pure rules. `decide` turns an input into entries, with a module for each subject."""
