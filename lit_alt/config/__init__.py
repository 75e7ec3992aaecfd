"""From experiment files and overrides to one checked `Config`."""
