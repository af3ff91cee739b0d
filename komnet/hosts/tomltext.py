"""Editing TOML in place, through tomlkit."""

from __future__ import annotations

import tomllib
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Table

from komnet.hosts.document import Path
from komnet.protocol.errors import Unreadable


class TomlText:
    def __init__(self, text: str) -> None:
        self._mark = "\ufeff" * text.startswith("\ufeff")
        self._crlf = 0 < text.count("\n") == text.count("\r\n")  # tomlkit ends the lines it adds with LF
        self._source = text.removeprefix(self._mark)
        if self._crlf:
            self._source = self._source.replace("\r\n", "\n")
        self.data = _read(self._source)

    @property
    def text(self) -> str:
        return self._mark + (self._source.replace("\n", "\r\n") if self._crlf else self._source)

    def set(self, path: Path, value: Any) -> None:
        self._edit(path, value)

    def delete(self, path: Path) -> None:
        self._edit(path, None)

    def _edit(self, path: Path, value: Any) -> None:
        try:
            root = tomlkit.parse(self._source)
            table: Any = root
            expected = self.data
            for key in path[:-1]:
                table, expected = table[key], expected[key]
            if value is None:
                remarks = _last_remarks(table[path[-1]])
                del table[path[-1]], expected[path[-1]]
                source = _with_remarks(self._source, root.as_string(), remarks)
            else:
                expected[path[-1]] = value
                _assign(table, path[-1], value)
                source = root.as_string()
        except (TOMLKitError, ValueError) as error:
            raise Unreadable(str(error)) from None
        if _pruned(_read(source)) != _pruned(self.data):
            raise Unreadable("its layout cannot be edited without changing other settings")
        self._source, self.data = source, _read(source)


def _assign(table: Any, key: str | int, value: Any) -> None:
    if isinstance(value, dict) and isinstance(old := table.get(key), dict):
        for name in [name for name in old if name not in value]:
            del old[name]
        for name, inner in value.items():  # key by key, which keeps the comments in and after the table
            if old.get(name) != inner:
                _assign(old, name, inner)
    elif isinstance(value, dict) and isinstance(table, InlineTable):
        table[key] = inline = tomlkit.inline_table()
        inline.update(value)
    else:
        table[key] = value


def _last_remarks(item: object) -> str:
    """tomlkit counts the comments after a table as part of it, though they are about what follows."""
    lines = item.as_string().splitlines(keepends=True) if isinstance(item, Table) else []
    kept: list[str] = []
    while lines and lines[-1].lstrip()[:1] in ("", "#"):
        kept.insert(0, lines.pop())
    return "".join(kept).lstrip("\n")


def _with_remarks(before: str, after: str, remarks: str) -> str:
    if not remarks:
        return after
    following = before.rpartition(remarks)[2]
    return (
        after.removesuffix(following) + remarks + following if after.endswith(following) else after + remarks
    )


def _pruned(value: Any) -> Any:
    """Without empty tables: one that was only implied by its members goes when they do."""
    if not isinstance(value, dict):
        return repr(value)  # so that nan equals itself
    return {key: inner for key, each in value.items() if (inner := _pruned(each)) != {}}


def _read(source: str) -> Any:
    try:
        return tomllib.loads(source)
    except (ValueError, RecursionError) as error:
        raise Unreadable(str(error)) from None
