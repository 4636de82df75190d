"""Everything that touches the world. `app` assembles an engine from these parts."""
