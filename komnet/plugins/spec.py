"""The hooks that a plugin may implement. What they return stays on this machine, and out of the fold."""

from __future__ import annotations

from collections.abc import Sequence

import pluggy

from komnet.protocol.model import Message, Needs
from komnet.protocol.values import Value

hookspec = pluggy.HookspecMarker("komnet")
hookimpl = pluggy.HookimplMarker("komnet")


class Briefing(Value):
    """What one agent has before it on one network. The lists hold the first few; the counts, all."""

    agent: str
    network: str
    now: float
    in_hand: Sequence[Message]  # the last event of each task and review that the agent holds
    in_hand_count: int
    for_person: Sequence[Message]
    for_person_count: int
    pending: Sequence[Message]
    pending_count: int
    notices: int
    drafts: int
    mentions: int


class Section(Value):
    """A part of the brief. Lower orders come first; `more` counts lines that the plugin left out."""

    title: str
    lines: Sequence[str]
    order: int = 100
    more: int = 0


@hookspec
def triage(message: Message) -> Needs | None:
    """What a newly delivered message needs. The highest answer counts, so a plugin can only raise it."""


@hookspec
def brief_sections(briefing: Briefing) -> Sequence[Section] | None:
    """Sections for the brief. Return nothing when there is nothing to say."""


@hookspec
def before_send(message: Message) -> None:
    """See a message before it is queued. Raising blocks the send."""


@hookspec
def on_delivered(agent: str, network: str, messages: Sequence[Message]) -> None:
    """Messages reached an inbox. Called at least once for each; raise to be called again later."""


@hookspec
def on_drained(agent: str, network: str, messages: Sequence[Message]) -> None:
    """An agent drained messages. Called at least once for each; raise to be called again later."""
