"""The operations word their hints for the command line. This rewords them as the tool calls that a model has."""

from __future__ import annotations

import re

# A command, then its tool with any fixed arguments, then the names of its positional arguments.
_CALLS = {
    "inbox": "inbox",
    "status": "status",
    "sync": "sync",
    "agents": "agents",
    "mentions": "mentions",
    "decisions": "decisions",
    "notices": "notices",
    "show": "show messageId",
    "trace": "trace messageId",
    "withdraw": "withdraw messageId",
    "answer": "answer messageId body",
    "read": "read room",
    "history": "history room",
    "claims": "claim action=list room",
    "claim release": "claim action=release room resource",
    "task agenda": "agenda",
    "task next": "task action=next room",
    "network list": "networks",
    "handshake ack": "handshake ackTo",
    "contact": "contact",
    "task list": "task action=list room",
    "review list": "review action=list room",
    "review release": "review action=release reviewId",
    "capability list": "capability action=list agent",
    "capability add": "capability action=add name",
    "grant ask": "capability action=ask_grant agent name",
    "grant list": "capability action=grants",
    "grant add": "relay action=grant agent capability",
    "contact request": "contact action=request agent",
    "contact list": "contact action=list",
    "contact accept": "relay action=accept_contact agent",
    "request approve": "relay action=approve_request id",
    **{f"room {a}": f"rooms action={a} room" for a in ("list", "show", "join", "leave", "create")},
    **{f"task {a}": f"task action={a} room taskId" for a in ("show", "claim", "approve")},
    **{f"review {a}": f"review action={a} room reviewId" for a in ("prepare", "approve")},
    **{f"request {a}": f"request action={a} id" for a in ("list", "show", "respond", "wait", "cancel")},
    **{f"call {a}": f"call action={a} id" for a in ("list", "show", "accept", "end")},
    **{f"conversation {a}": f"conversation action={a} id" for a in ("list", "show", "reply")},
}
_FLAGS = {
    "--anyone": "anyone=true",
    "--any-session": "anySession=true",
    "--free": "free=true",
    "--mention": "mentions",
    "--base": "baseRev",
    "--head": "headRev",
    "--needs": "needsHuman",
    "--force-unsafe": "(on the command line only) --force-unsafe",
    **{f"--{name}": name for name in ("to", "output", "error", "target", "title", "repo", "before", "after")},
}


def for_tools(text: str) -> str:
    """A command that has no tool, such as `komnet init`, stays as it is; so do the flags mentioned beside it."""
    text = re.sub(r"`komnet ([^`]+)`", _reworded, text)
    return text if "`komnet " in text else re.sub(r"--[a-z][a-z-]+", lambda m: _FLAGS.get(m[0], m[0]), text)


def _reworded(found: re.Match[str]) -> str:
    words = [word for word in found[1].split() if word != "--json"] or [""]
    match words:
        case ["answer", id, text, "--as-human"]:
            return f"`komnet_relay action=answer id={id} body={text}`"
        case ["send", room, text, "--reply-to", id]:
            return f"`komnet_send room={room} body={text} replyTo={id}`"
        case ["inbox", "--tag", tag]:
            return f"`komnet_inbox tag={tag}`"
    for length in (2, 1):
        if call := _CALLS.get(" ".join(words[:length])):
            tool, *rest = call.split()
            fixed, names = [w for w in rest if "=" in w], [w for w in rest if "=" not in w]
            values = words[length:]
            if len(values) <= len(names) and not any(value.startswith("--") for value in values):
                return f"`{' '.join([f'komnet_{tool}', *fixed, *map('{}={}'.format, names, values)])}`"
    return found[0]
