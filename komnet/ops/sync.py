"""Exchanging records with the remote, and remembering how that went."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from komnet.ops import hooks
from komnet.ops.agent import Agent, operation
from komnet.ops.health import Health, UnreadableFile, health
from komnet.ops.paging import fit
from komnet.ops.strangers import labelled
from komnet.protocol.errors import KomnetError
from komnet.protocol.model import Card, Message, Room
from komnet.protocol.values import Value
from komnet.store import files, queries
from komnet.store.damage import Anomaly
from komnet.store.local import SyncState
from komnet.store.remote.errors import RemoteError
from komnet.store.replica import Replica

if TYPE_CHECKING:
    from komnet.store.log import Log

LONG_SECONDS = 120
_CUT_OFF = ("emptied", "newer-format", "corrupt-remote")
_LONGEST_BACKOFF = 60


class Busy(KomnetError):
    code = "busy"


class RoomChange(Value):
    room_id: str
    sender: str | None  # "from", in JSON
    to: str | None


class Flushed(Value):
    room_id: str
    pushed: int


class Synced(Value):
    rooms_polled: int
    changed: Sequence[RoomChange]
    recorded: int
    delivered: int
    delivered_messages: Sequence[Message]
    drained: Sequence[Flushed]
    queued: int
    unverified: Sequence[str]
    anomalies: Sequence[Anomaly]
    unreadable: Sequence[UnreadableFile]
    discovered: Sequence[str]
    started_threads: Sequence[str]
    health: Health


@contextmanager
def syncing(
    replica: Replica, seconds: float, wait: float, give_up: Callable[[], bool] | None = None
) -> Iterator[Log]:
    """The log, under the sync lock. Afterwards: health is updated, mail is triaged, and waiters are woken."""
    os.makedirs(replica.file("signals"), 0o700, exist_ok=True)
    changed = False
    try:
        with files.lock(replica.file("sync.lock"), wait, give_up) as held:
            if not held:
                raise Busy("another komnet process on this machine is syncing", "try again in a moment")
            from komnet.store.log import opened

            with opened(replica, seconds) as log:
                before, began = log.local.sync_state(), time.monotonic()
                try:
                    yield log
                    if before.code and (log.pushed or not before.pushing or not replica.outbox.names()):
                        now = log.local.sync_state()
                        if log.pushed or now.last_sync != before.last_sync:
                            log.local.set_sync_state(SyncState(last_sync=now.last_sync))
                except KomnetError as error:
                    if isinstance(error, RemoteError) or error.code in _CUT_OFF:
                        _note_failure(log, error, time.monotonic() - began)
                    raise
                finally:
                    changed = log.changed or log.local.sync_state().code != before.code
    finally:
        if hooks.triage(replica) or changed:
            replica.signal_change()
    hooks.fire_unless_daemon(replica)


def _note_failure(log: Log, error: KomnetError, took: float) -> None:
    state, now = log.local.sync_state(), log.now()
    # A failure that was instant and bothered no host, such as a missing folder, costs nothing to repeat.
    cheap = took < 0.5 and error.code in ("unreachable", "not-a-repo", "emptied")
    pause = getattr(error, "retry_after", None) or (
        0 if cheap else min(5 * 2 ** min(state.failures, 9), _LONGEST_BACKOFF)
    )
    log.local.set_sync_state(
        state.replace(
            failing_since=state.failing_since or now,
            failures=state.failures + 1,
            code=error.code,
            reason=error.message[:300],
            hint=error.hint,
            retry_at=now + min(pause, 3600),
            pushing=log.pushed,
        )
    )


def backing_off(state: SyncState, now: float) -> bool:
    return 0 < state.retry_at - now <= 3600  # any further off, and the clock has been set back


def attempt(replica: Replica, seconds: float, wait: float, *, eager: bool = False) -> int:
    """Pull, and push what is due, unless a failure asks for a pause. Returns how many records arrived.

    `eager` ignores a pause of our own choosing, though never one that the host asked for.
    """

    def paused(state: SyncState) -> bool:
        return backing_off(state, replica.home.now()) and not (eager and state.code != "rate-limited")

    with replica.local() as local:
        state = local.sync_state()
    if paused(state) and not state.pushing:
        hooks.triage(replica)
        return 0
    recorded = 0
    try:
        with syncing(replica, seconds, wait) as log:
            state = log.local.sync_state()
            if state.pushing or not paused(state):
                log.pull()
                recorded = log.recorded
                if not paused(state) and any(item.is_due(log.now()) for item in replica.outbox.waiting()):
                    from komnet.store.flush import flush

                    flush(log)
    except KomnetError as error:
        if not (isinstance(error, RemoteError | Busy) or error.code in _CUT_OFF):
            raise
    return recorded


def rebuild(replica: Replica) -> None:
    """Fold the index again from the store, or from the remote if the store is gone too."""
    with syncing(replica, LONG_SECONDS, wait=600) as log:
        if not log.index.is_built():
            try:
                log.pull()
            except RemoteError as error:
                error.message = (
                    f"this machine's copy of the log is lost, so nothing was done: {error.message}"
                )
                raise


def check_host_limit(log: Log) -> None:
    state = log.local.sync_state()
    if state.code == "rate-limited" and backing_off(state, log.now()):
        wait = state.retry_at - log.now()
        raise KomnetError(
            str(state.reason), f"the host asked for a pause; {wait:.0f} s are left", code=state.code
        )


@operation
def sync(me: Agent) -> Synced:
    """Fetch what is new and push what is queued, now. Unlike a read, it fails if the remote does."""
    from komnet.ops.requests import expire
    from komnet.store.flush import flush

    with me.replica.view() as view:
        rooms = {room.id: queries.head(view, room.id) for room in view.scan(Room)}
        newest = view.next_seq() - 1
    with me.replica.local() as local:
        cursor = local.last_event()
    with syncing(me.replica, LONG_SECONDS, wait=LONG_SECONDS) as log:
        check_host_limit(log)
        log.pull()
        recorded = log.recorded
        pushed = Counter(item.fields.get("room", "") for item in flush(log))
    expire(me)
    with me.replica.local() as local:
        arrived = [event.subject for event in local.events(cursor, -1, me.name) if event.type == "message"]
    with me.view() as view:
        now = {room.id: queries.head(view, room.id) for room in view.scan(Room)}
        followed = (view.get(Card, me.name) or Card(id=me.name)).rooms
        new = view.messages("seq > ? ORDER BY seq LIMIT 200", (newest,))
        state = health(me, view)
        return Synced(
            rooms_polled=len(followed),
            changed=[
                RoomChange(room_id=id, sender=rooms.get(id), to=now[id])
                for id in now
                if rooms.get(id) != now[id]
            ][:50],
            recorded=recorded,
            delivered=len(arrived),
            delivered_messages=fit(
                labelled(me, view, [m for id in arrived[:10] if (m := view.message(id))]), 10_000
            ),
            drained=[Flushed(room_id=room, pushed=count) for room, count in pushed.items()],
            queued=len(me.replica.outbox.names(me.name)),
            unverified=[message.id for message in new if not message.vouched][:20],
            anomalies=state.anomalies,
            unreadable=state.unreadable,
            discovered=[id for id in now if id not in rooms and id not in followed][:50],
            started_threads=[
                m.id for m in new if m.thread == m.id and m.room in followed and m.sender != me.name
            ][:20],
            health=state,
        )
