"""One module a command. Heavy libraries load inside `run`, so that `--help` answers at once."""
