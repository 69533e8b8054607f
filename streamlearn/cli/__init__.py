"""The commands. These modules import the engine late, so that `--help` is instant."""
