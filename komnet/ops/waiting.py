"""Waiting for mail, or for one answer. A timeout comes with health, so that it is never mistaken for quiet."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

from komnet.ops import inbox, lookup, sync
from komnet.ops.agent import Agent, operation
from komnet.ops.health import Health, health, note_read, refresh
from komnet.ops.inbox import Inbox
from komnet.ops.paging import PAGE, fit
from komnet.ops.strangers import circle, labelled
from komnet.protocol.errors import UsageError
from komnet.protocol.model import Message, Needs
from komnet.protocol.values import Value
from komnet.store import files, queries
from komnet.store.watching import Spot, Watcher, branch_spot

T = TypeVar("T")
Cancelled = Callable[[], bool]

POLL_SECONDS = 2.0
SLOW_POLL_SECONDS = 15.0  # after a long quiet; and as a safety net, where a push wakes us
EAGER_SECONDS = 300
_CANCEL_SECONDS = 0.25


class Waited(Inbox):
    timed_out: bool
    waited_ms: int


class Awaited(Value):
    answer: Message | None
    timed_out: bool
    health: Health


@operation
def _look(me: Agent, *, insist: bool) -> None:
    if insist:
        note_read(me)
        sync.attempt(me.replica, 5, wait=5, eager=True)
    else:
        refresh(me)


def poll_seconds(agents: Sequence[Agent]) -> float:
    return SLOW_POLL_SECONDS if all(branch_spot(agent.network) for agent in agents) else POLL_SECONDS


def moments(
    agents: Sequence[Agent],
    seconds: float | None,
    *,
    interval: float | None = None,
    cancelled: Cancelled | None = None,
) -> Iterator[None]:
    """Yields at once, then whenever there may be news, and last after a check of the remote itself."""
    if seconds is not None and not 0 <= seconds < float("inf"):
        raise UsageError("the time to wait must be zero or more")
    home, until = agents[0].home, time.monotonic() + (float("inf") if seconds is None else seconds)
    with closing(Watcher()) as watcher:
        pace, poll_at, woken = _Pace(agents), 0.0, set[object]()
        while not (cancelled and cancelled()):
            last, polling = time.monotonic() >= until, time.monotonic() >= poll_at
            if polling:
                # Watch before looking, so that nothing can fall between the two.
                watched = [_watch(watcher, agent) for agent in agents]
                if eager := pace.is_eager():
                    files.touch(home.signal("waiting"))
                quick = eager and not all(watched)
                poll_at = time.monotonic() + (interval or (POLL_SECONDS if quick else SLOW_POLL_SECONDS))
            looked = False
            for agent in agents:
                pushed = ("pushed", agent.network.id) in woken and not home.daemon_is_live()
                if last or pushed or polling:
                    _look(agent, insist=last or pushed)
                    looked = True
            if looked or any(("changed", agent.network.id) in woken for agent in agents):
                yield
            if last:
                return
            pause = min(poll_at, until) - time.monotonic()
            woken = set(watcher.wait(min(pause, _CANCEL_SECONDS) if cancelled else pause))


class _Pace:
    """A wait is eager at first and after each piece of mail. One left running all day must not stay so."""

    def __init__(self, agents: Sequence[Agent]) -> None:
        self.agents, self.events, self.since = agents, -1, 0.0

    def is_eager(self) -> bool:
        if (events := sum(map(_last_event, self.agents))) != self.events:
            self.events, self.since = events, time.monotonic()
        return time.monotonic() - self.since < EAGER_SECONDS


@operation
def _last_event(me: Agent) -> int:
    with me.replica.local() as local:
        return local.last_event()


def _watch(watcher: Watcher, agent: Agent) -> bool:
    os.makedirs(signals := agent.replica.file("signals"), 0o700, exist_ok=True)
    here = watcher.watch(("changed", agent.network.id), Spot(signals, "/changed"))
    return watcher.watch(("pushed", agent.network.id), branch_spot(agent.network)) and here


def until(
    me: Agent, seconds: float, found: Callable[[], T | None], cancelled: Cancelled | None = None
) -> T | None:
    """The first result of `found` that is not None, or None once the time is up."""
    return next(
        (result for _ in moments([me], seconds, cancelled=cancelled) if (result := found()) is not None), None
    )


@operation
def current_health(me: Agent) -> Health:
    with me.view() as view:
        return health(me, view)


@operation
def wait(
    me: Agent,
    seconds: float = 30,
    *,
    room: str | None = None,
    needs: Needs | None = None,
    tag: str | None = None,
    thread: str | None = None,
    cancelled: Cancelled | None = None,
) -> Waited:
    """Block until a matching item is pending, and return the page, as a peek."""
    began = time.monotonic()

    def any_pending() -> bool | None:
        with me.view() as view:
            return bool(queries.deliveries(view, inbox.select(me, view, room, needs, tag, thread), 1)) or None

    until(me, seconds, any_pending, cancelled)
    with me.view() as view:
        selection = inbox.select(me, view, room, needs, tag, thread)
        # Nobody will read the result of a cancelled wait, so it must not count as a peek.
        page = inbox.page(
            me, view, selection.replace(state="none") if cancelled and cancelled() else selection, PAGE
        )
    if not page.items and page.health.degraded:
        page = page.replace(
            note="The remote could not be checked, so this is not proof that nothing was sent."
        )
    return Waited(**vars(page), timed_out=not page.items, waited_ms=int((time.monotonic() - began) * 1000))


@operation
def wait_for_answer(me: Agent, id: str, seconds: float, *, cancelled: Cancelled | None = None) -> Awaited:
    """Block until the question is answered. An answer that is handed over whole leaves the inbox."""
    from komnet.ops.drain import clear

    def found() -> Message | None:
        with me.view() as view:
            question, contacts = lookup.message(view, id), circle(me, view)
            for reply in queries.latest(view, -1, thread=question.thread):
                if reply.in_reply_to != question.id or reply.invalid or reply.withdrawn:
                    continue
                stranger = contacts.is_from_stranger(reply)
                settles = reply.vouched and reply.kind in ("answer", "decision")
                # An unsigned reply cannot speak for a person, even when anyone may answer.
                informs = not reply.vouched and question.needs != "human"
                if (settles or informs) and (
                    question.anyone or not stranger or (reply.sender in question.to and settles)
                ):
                    return labelled(me, view, [reply])[0]
        return None

    answer = until(me, seconds, found, cancelled)
    if answer:
        answer = answer if len(answer.body) < 16_000 else fit([answer])[0]
        if answer.needs == "none" and not answer.truncated and not (cancelled and cancelled()):
            clear(me, [answer])
    return Awaited(answer=answer, timed_out=answer is None, health=current_health(me))
