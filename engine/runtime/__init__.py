"""The live engine: it admits inputs, commits decisions and carries out their effects."""
