"""One file of the log into a record."""

from __future__ import annotations

from komnet.protocol import codec
from komnet.protocol.errors import Unreadable
from komnet.protocol.records import Record

Source = tuple[str, bytes, bytes]  # a file's path, its git id, and its content
Outcome = Record | str  # or else why it is unreadable
Keys = dict[str, list[str]]  # by agent, oldest first


def decode(source: Source) -> Outcome:
    path, _, raw = source
    try:
        return codec.decode_again(path, raw)
    except Unreadable as error:
        return cause_of(error)


def cause_of(error: Unreadable) -> str:
    return f"{error.message}; {error.hint}" if error.hint else error.message
