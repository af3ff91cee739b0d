"""What the daemon does besides syncing. Each errand may return how soon it wants to run again."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from komnet.ops import events, hooks, requests, sealing
from komnet.ops.agent import Agent
from komnet.protocol import times
from komnet.protocol.model import Request

Errand = Callable[[], float | None]


def for_network(agents: Sequence[Agent]) -> dict[str, Errand]:
    """They run in this order: after every change on this machine, and at least once a minute."""
    if not agents:
        return {}
    sealed_at = [-float("inf")]

    def deadlines() -> float | None:
        for agent in agents:
            requests.expire(agent)
            events.note_the_time(agent)
        with agents[0].view() as view:
            left = [
                times.seconds(request.expires_at) - agents[0].now()
                for request in view.scan(Request, live=True)
            ]
        return min((seconds + 0.1 for seconds in left if seconds >= 0), default=None)

    def seal() -> None:
        if time.monotonic() - sealed_at[0] > times.HOUR:
            sealed_at[0] = time.monotonic()
            for agent in agents:
                sealing.seal_what_is_due(agent)

    return {"deadlines": deadlines, "sealing": seal, "hooks": lambda: hooks.fire(agents[0].replica)}
