"""One attempt to send one notification, through a kind of notifier that may be anybody's."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from komnet.ops import drafts
from komnet.plugins.notifiers.kind import SECONDS, Kind, Undelivered
from komnet.plugins.registry import plugins
from komnet.plugins.spec import Note, Notification, Target
from komnet.protocol import ids, times
from komnet.protocol.text import printable, quoted
from komnet.store.home import Home
from komnet.store.notifications import Setting
from komnet.store.remote.deadline import Deadline
from komnet.store.remote.errors import RemoteError

_LISTED = 10


def kinds() -> dict[str, Kind]:
    """The built-in ones come first, and no plugin can take their names, or so their secrets."""
    found: dict[str, Kind] = {}
    for _, call in plugins().each("notifiers"):
        with suppress(Exception, SystemExit):  # its notifiers then say that their kind is missing
            for each in (notifier for offered in call() for notifier in offered):
                found.setdefault(each.name, Kind(**vars(each)))
    return found


def kind_of(setting: Setting) -> Kind:
    def missing(*_: object) -> None:
        raise Undelivered(
            f'no working plugin offers the kind "{setting.kind}"', "install it, or remove the notifier"
        )

    return kinds().get(setting.kind) or Kind(name=setting.kind, send=missing)


def new_id(now: float) -> str:
    return f"msg_{ids.new_id(now, os.urandom(10))}"


def compose(home: Home, id: str, at: float, notes: Sequence[Note], *, whole: bool) -> Notification:
    if not whole:
        # The home's agents have one person, who needs to hear of each thing once.
        single: dict[tuple[str, str], Note] = {}
        for note in sorted(notes, key=lambda n: (n.type != "approval", not n.needs_person, not n.urgent)):
            single.setdefault((note.network, note.id.partition(":")[2]), note)
        notes = list(single.values())
    listed, desk = notes if whole else notes[:_LISTED], drafts.desk_url(home)
    urgent, needs_person = sum(n.urgent for n in notes), sum(n.needs_person for n in notes)
    if len(notes) == 1:
        title = notes[0].summary
        lines = [quoted(notes[0].text, 300) if notes[0].text else title, *filter(None, [notes[0].url])]
    else:
        title = f"{len(notes)} new" + f", {needs_person} for you" * bool(needs_person)
        lines = [note.summary + f": {quoted(note.text, 80)}" * bool(note.text) for note in listed]
        lines += [*[f"and {len(notes) - len(listed)} more"] * (len(notes) > len(listed)), desk]
    return Notification(
        id=id,
        at=times.stamp(at),
        title=printable(f"komnet: {title}"),
        text=printable("\n".join(lines)),
        url=desk,
        notes=listed,
        total=len(notes),
        urgent=urgent,
        needs_person=needs_person,
    )


def attempt(kind: Kind, setting: Setting, notification: Notification) -> Undelivered | None:
    """Why it failed, if it did, in words that are safe to keep and show."""

    def send() -> Undelivered | None:
        try:
            kind.send(Target(**setting.target), notification)
        except Undelivered as failure:
            return failure
        except (Exception, SystemExit) as error:  # its text may quote the URL or the token
            return Undelivered(f"the notifier raised {type(error).__name__}")
        return None

    try:
        # The built-in ones keep their own, shorter deadlines.
        return Deadline(3 * SECONDS).wait_for(f"notifier {setting.id}", send)
    except RemoteError:
        return Undelivered("the notifier did not finish in time")
