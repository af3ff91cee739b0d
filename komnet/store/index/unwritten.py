"""Rows that the fold has made, and that wait to be written together. That takes half the time of one by one."""

from __future__ import annotations

import json
import sqlite3
from typing import Any

from komnet.protocol import triage
from komnet.protocol.ids import PERSON
from komnet.protocol.model import Delivery, Message

spell = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=vars, check_circular=False).encode


class Unwritten:
    def __init__(self) -> None:
        self.size = 0  # of the records' files
        self.records: dict[str, tuple[object, ...]] = {}  # by id
        self.messages: dict[str, Message] = {}
        self.deliveries: dict[tuple[str, int], tuple[Delivery, Message]] = {}  # by agent and seq
        self.receipts: dict[tuple[str, str], tuple[str, str | None]] = {}  # by id and agent
        self.words: list[tuple[int, str]] = []
        self.events: list[tuple[str, str, str, str]] = []
        self.named: list[tuple[str, bool]] = []

    def write(self, db: sqlite3.Connection) -> None:
        inserts: dict[str, list[Any]] = {
            "INTO records": list(self.records.values()),
            "OR REPLACE INTO messages": [_message_row(each) for each in self.messages.values()],
            "OR REPLACE INTO deliveries": [_delivery_row(*each) for each in self.deliveries.values()],
            "OR REPLACE INTO receipts": [key + rest for key, rest in self.receipts.items()],
            "INTO words (rowid, text)": self.words,
            "INTO events (agent, type, subject, text)": self.events,
            "OR IGNORE INTO named": self.named,
        }
        for target, rows in inserts.items():
            if rows:
                db.executemany(f"INSERT {target} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def _message_row(m: Message) -> tuple[object, ...]:
    return (m.seq, m.id, m.room, m.thread, m.sender, m.ts, m.position, m.kind, m.open, spell(vars(m)))


def _delivery_row(delivery: Delivery, message: Message) -> tuple[object, ...]:
    own = (delivery.agent, delivery.seq, delivery.state, delivery.needs, delivery.route)
    marks = (delivery.stranger, delivery.unread)
    # These are copied from the message, so that an inbox is filtered and sorted with no join.
    tags = f" {' '.join(message.tags)} "
    rank = triage.rank(delivery.needs, message.priority, delivery.stranger)
    copied = (message.id, message.room, message.thread, tags, rank)
    author = None
    if message.sender == delivery.agent:
        author = PERSON if message.is_by_person else message.from_session
    addressed = (" ".join(delivery.sessions), author or "", delivery.answers, delivery.awaited)
    return own + marks + copied + addressed + (message.takes_from,)
