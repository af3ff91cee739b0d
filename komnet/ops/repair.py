"""Changing the log's past on purpose: putting back what vanished, and removing what must not stay."""

from __future__ import annotations

from collections.abc import Sequence

from komnet.ops import drafts, lookup, sync, writing
from komnet.ops.agent import Agent, operation
from komnet.ops.drafts import Draft
from komnet.ops.health import refresh
from komnet.protocol import codec
from komnet.protocol.claims import canonical, rivals
from komnet.protocol.errors import KomnetError, NotFound
from komnet.protocol.model import Task
from komnet.protocol.records import SPOKEN_TYPES, Record, place_of
from komnet.protocol.values import Value
from komnet.store import files, queries
from komnet.store.damage import Anomaly, Kept
from komnet.store.index import Index
from komnet.store.remote.errors import RemoteError

_LISTED = 50


class Skipped(Value):
    id: str
    reason: str


class Restored(Value):
    restored: int
    skipped: Sequence[Skipped]


class Vanished(Value):
    total: int
    records: Sequence[Kept]
    anomalies: Sequence[Anomaly]


class Redacted(Value):
    id: str
    redacted: bool = True
    note: str = "The text is still in the branch's git history. If it was a credential, revoke it now."


@operation
def vanished(me: Agent) -> Vanished:
    refresh(me)
    kept = me.replica.damage.kept()
    return Vanished(
        total=len(kept), records=kept[:_LISTED], anomalies=me.replica.damage.anomalies()[-_LISTED:]
    )


@operation
def dismiss(me: Agent) -> None:
    """Take the anomalies out of the health. The copies of vanished records stay."""
    with files.exclusively(me.replica.file("sync.lock")):
        me.replica.damage.dismiss()


def _read(kept: Kept) -> Record:
    place = place_of(kept.path)
    assert place is not None
    return codec.decode(kept.text.encode("latin-1"), place, kept.path)


def _objection(me: Agent, view: Index, record: Record, force_unsafe: str | None) -> str | None:
    """Records go back to their old places, so a claim among them must not undo one granted since."""
    fields = record.fields
    task = view.get(Task, fields.get("subject", "")) if fields.get("action") == "claimed" else None
    if task and task.assignee not in (None, record.sender):
        return f"{task.assignee} has claimed that task since"
    if record.type == "claim" and "ttl_seconds" in fields:
        for lease in rivals(
            view, record.room, canonical(fields.get("resource", "")), record.sender, fields.get("session", "")
        ):
            return f"{lease.holder} has claimed that resource since"
    try:
        if force_unsafe is None:
            writing.scan(me, fields)
    except KomnetError:
        return "it looks like a secret, which may be why it was removed; --force-unsafe REASON restores it"
    return None


@operation
def restore(
    me: Agent, ids: Sequence[str] = (), *, mine: bool = False, force_unsafe: str | None = None
) -> Restored:
    """Publish again, byte for byte and in place, the vanished records of which this machine has a copy."""
    from komnet.ops.joining import founding_files
    from komnet.store.flush import flush
    from komnet.store.log import Batch

    skipped: dict[str, str] = {}

    def chosen() -> list[Kept]:
        kept = {each.id: each for each in me.replica.damage.kept()}
        return [
            each
            for each in kept.values()
            if (not wanted or each.id in wanted) and (not mine or each.sender == me.name)
        ]

    def plan() -> Batch | None:
        changes = {} if log.has_manifest else founding_files(me.network.id)
        for kept in chosen():
            if reason := _objection(me, log.index, _read(kept), force_unsafe):
                skipped[kept.id] = reason
            else:
                changes[kept.path] = kept.text.encode("latin-1")
        note = f" (secret scan overridden: {force_unsafe})" if force_unsafe else ""
        return (
            Batch(changes, [], f"komnet: {me.name} restores {len(changes)} file(s){note}")
            if changes
            else None
        )

    writing.scan(me, {"reason": force_unsafe})
    with sync.syncing(me.replica, sync.LONG_SECONDS, wait=60) as log:
        log.pull(even_if_emptied=True)
        known = [each.id for each in me.replica.damage.kept()]
        wanted = {
            lookup.whole_id(id, known, "vanished record", "`komnet restore --list` shows them") for id in ids
        }
        before = len(chosen())
        log.publish(plan)
        log.pull()
        flush(log)
        restored = before - len(chosen())
    return Restored(
        restored=restored, skipped=[Skipped(id=id, reason=why) for id, why in skipped.items()][:_LISTED]
    )


def _locate(me: Agent, view: Index, id: str) -> tuple[str, str, bool]:
    """The record's id and room, and whether it is this agent's own."""
    try:
        message = lookup.message(view, id)
    except NotFound:
        kept = {each.id: each for each in me.replica.damage.kept() if each.type in SPOKEN_TYPES}
        record = _read(kept[lookup.whole_id(id, kept, "message", "`komnet read ROOM` shows ids")])
        return record.id, record.room, record.sender == me.name
    return message.id, message.room, message.sender == me.name and message.verified


@operation
def redact(me: Agent, id: str) -> Redacted | Draft:
    """Remove a message from the log's tip and from every index. Another author's needs a person."""
    refresh(me, patient=True)
    with me.view() as view:
        id, room, own = _locate(me, view, id)
    if own:
        return redact_as_person(me, id)
    return drafts.propose(
        me, "redact", id, f"Remove another author's message from {room}, for everyone", about=id
    )


@operation
def redact_as_person(me: Agent, id: str) -> Redacted:
    from komnet.store.flush import batch_of
    from komnet.store.log import Batch

    def plan() -> Batch | None:
        with me.replica.view() as view:
            place = queries.record_of(view, id)
            writing.judge(me, view, [record])
        batch = batch_of(log.index, [record])
        assert batch is not None
        return batch._replace(changes={**batch.changes, **({place[0]: None} if place else {})})

    with sync.syncing(me.replica, sync.LONG_SECONDS, wait=60) as log:
        with me.view() as view:
            id, room, _ = _locate(me, view, id)
        # One that is still queued must not go out on the way.
        if queued := [item for item in me.replica.outbox.waiting(me.name) if item.id == id]:
            me.replica.outbox.remove(queued[0])
            me.writes += 1
        try:
            log.pull()
        except RemoteError:
            if not queued:
                raise
            note = "It is out of the outbox. Should an earlier push turn out to have landed, redact it again."
            return Redacted(id=id, note=note)
        if queued and not queries.record_of(log.index, id):
            return Redacted(id=id, note="It was still queued, and has not left this machine.")
        record = writing.compose(me, "redaction", room, subject=id)
        log.publish(plan)
    return Redacted(id=id)
