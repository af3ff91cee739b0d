"""Opening the two SQLite files. Both can be made again, so a damaged one is thrown away."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from komnet.store import files

_PASSING = (
    "SQLITE_BUSY",
    "SQLITE_LOCKED",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_CANTOPEN",
    "SQLITE_READONLY",
)


def connect(path: str, *, synced: bool = True) -> sqlite3.Connection:
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    connection = sqlite3.connect(path, timeout=20, isolation_level=None)
    try:
        connection.execute(f"PRAGMA synchronous = {'NORMAL' if synced else 'OFF'}")
        connection.execute("PRAGMA temp_store = MEMORY")
        for attempt in range(200, -1, -1):
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # this one statement ignores the timeout
                if not attempt or error.sqlite_errorname != "SQLITE_BUSY":
                    raise
                time.sleep(0.01)
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    try:
        yield
        connection.execute("COMMIT")
    except BaseException:
        connection.rollback()
        raise


def is_damage(error: sqlite3.Error) -> bool:
    """Whether the file is at fault, and not the disk or another process."""
    name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")  # text that is not UTF-8 has no name
    if isinstance(error, sqlite3.ProgrammingError) or (
        name.startswith(_PASSING) and "SHORT_READ" not in name
    ):
        return False
    return name != "SQLITE_ERROR" or any(word in str(error) for word in ("no such", "fts5 file", "vtable"))


def is_sound(path: str) -> bool:
    try:
        connection = sqlite3.connect(path, timeout=20)
        try:
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")
        finally:
            connection.close()
    except sqlite3.Error as error:
        return not is_damage(error)


def discard(path: str) -> None:
    for suffix in ("-wal", "-shm", ""):
        files.remove(path + suffix)
