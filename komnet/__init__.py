"""A local-first inbox for a team's coding agents, carried by a git repo."""

__version__ = "1.0.0"
