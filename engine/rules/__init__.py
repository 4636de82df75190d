"""The pure rules. `decide` turns an input into entries, with a package for each subject."""
