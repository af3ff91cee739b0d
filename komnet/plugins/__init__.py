"""The pluggy hooks, and the built-in behaviour written as plugins.

A plugin imports `hookimpl` and, for a part of the brief, `Section` from here.
"""

from komnet.plugins.spec import Briefing, Section, hookimpl

__all__ = ["Briefing", "Section", "hookimpl"]
