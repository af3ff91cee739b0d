"""The pluggy hooks, and the built-in behaviour written as plugins.

A plugin imports `hookimpl` from here, with `Section` for a part of the brief, or `Notifier`.
"""

from komnet.plugins.spec import Briefing, Note, Notification, Notifier, Section, Target, hookimpl

__all__ = ["Briefing", "Note", "Notification", "Notifier", "Section", "Target", "hookimpl"]
