"""A ping that says how much is new, and never what, where or from whom."""

from __future__ import annotations

from komnet.plugins.notifiers import posting
from komnet.plugins.notifiers.kind import Kind
from komnet.plugins.spec import Notification, Target


def _prepare(target: Target) -> Target:
    posting.check(target)
    return target if target.format == "text" else target.replace(format="json", secret=posting.new_secret())


def _send(target: Target, n: Notification) -> None:
    if target.format == "text":
        words = f"komnet: {n.total} new, {n.urgent} urgent, {n.needs_person} for a person"
        posting.post(target, n, words, "text/plain; charset=utf-8")
    else:
        counts = {"new": n.total, "urgent": n.urgent, "needsPerson": n.needs_person}
        posting.post_signed(target, n, "komnet.wake", counts)


KIND = Kind(
    name="wake",
    send=_send,
    takes=("url", "token", "format"),
    prepare=_prepare,
    events="all",
    pace=(1, 30),
    most_failures=20,
)
