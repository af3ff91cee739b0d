"""The built-in triage: a message needs what its author asked for, for as long as it asks."""

from __future__ import annotations

from komnet.plugins.spec import hookimpl
from komnet.protocol.model import Message, Needs
from komnet.protocol.triage import needs_of


@hookimpl
def triage(message: Message) -> Needs:
    return needs_of(message)
