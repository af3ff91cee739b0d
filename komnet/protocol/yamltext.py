"""YAML as people save it, read safely; and YAML that any reader takes the same way, written exactly.

Only ruamel.yaml's event stream is used. Its loaders guess types (an all-digit id becomes a number),
expand aliases without limit, and in C overflow the stack on deep nesting. Its emitter is slow to
start, and leaves `no` unquoted. The flat shape of an ordinary record is read without it: that is
several times faster, and spares a send the import.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from komnet.protocol.errors import Invalid, Unreadable

MAX_FILE_BYTES = 1024 * 1024
MAX_DEPTH = 16
_MAX_EVENTS = 100_000  # bounds the time a file can take; a file full of ids has 40,000
_MAX_RETRY = 32 * 1024  # the pure parser is 30 times slower, so only small files get its second opinion

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_OTHER_TYPES = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null"))
_NUMBER_CHARACTERS = "0123456789abcdefoxtz_.,:+- "  # every base, exponents, dates and times
# What a file cannot hold as it is, or what YAML 1.1 and 1.2 read differently.
_NEEDS_ESCAPE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
# A key with words, a quoted line, a list of names or a literal block; else the rest of the text, with no key.
_FLAT_ENTRY = re.compile(
    r"([a-z_]{1,64}+): ([\w+/][\w+/=. -]*+(?<! )|'[^'\n]*+'"
    r"|\[(?:(?:\w[\w.-]*+|'[\w@.-]*+')(?:, (?!])|(?=])))*+]"
    r"|\|-?\n  [^ \t\n].*+(?:\n++  .++)*+)\n|(?s:.+)",
    re.ASCII,
)
_QUOTE_IT = "put the value in quotes, or in an indented block under `|`"
# The parsers' own words can quote the file, which may hold a secret.
_SYNTAX = (
    ("control char|special char", "it holds a control character", "remove it, or escape it in double quotes"),
    (r"\btab\b|'\\t'", "it is indented with a tab", "indent with spaces"),
    ("escape|hex", "a backslash starts no valid escape", "use single quotes, or double the backslash"),
    ("quoted scalar", "a quote is never closed", "close it, or put the text in an indented block under `|`"),
    ("flow ", "a list in [ ] or a mapping in { } is malformed", f"close the bracket, or {_QUOTE_IT}"),
    ("mapping values", 'a value holds ": ", or is wrongly indented', _QUOTE_IT),
    ("any token", "a tab or a reserved character starts a value", f"indent with spaces, and {_QUOTE_IT}"),
    ("", "this is not valid YAML", f"check the indentation, and {_QUOTE_IT}"),
)


def load(data: bytes, lines: dict[str, int] | None = None) -> dict[str, Any]:
    """The file's one mapping. Scalars stay strings, but a plain empty, `~` or `null` value is None.

    `lines` is filled with each key's line, by dotted path; list items count from 0 (`rules.0.name`).
    """
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable("the file is larger than 1 MiB", "link to large content instead of including it")
    text = _decode(data)
    return (lines is None and _flat(text)) or _parse(text, lines)


def _decode(data: bytes) -> str:
    # Without a BOM, the zero bytes of the first character give the encoding away (YAML 1.2, section 5.2).
    if data[2:4] == b"\0\0" and data[:2] != b"\0\0":
        encoding = "utf-32-le"
    elif data[:2] == b"\0\0":
        encoding = "utf-32-be"
    elif data[:2] == b"\xff\xfe" or data[1:2] == b"\0":
        encoding = "utf-16-le"
    elif data[:2] == b"\xfe\xff" or data[:1] == b"\0":
        encoding = "utf-16-be"
    else:
        encoding = "utf-8"
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise Unreadable(f"the text is not valid {encoding.upper()}", "save it as UTF-8", line=line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _mask(text: str) -> tuple[str, dict[int, str]]:
    """Swap characters that people mean as text for unused ones, with the table that swaps them back.

    YAML reserves a leading @ or backtick without giving it a meaning, and the parsers take the rest
    for line breaks or drop them. The stand-ins are Unicode noncharacters that the text neither holds
    nor spells as an escape.
    """
    spare = (
        code for code in range(0xFDD0, 0xFDF0) if chr(code) not in text and f"{code:x}" not in text.lower()
    )
    table = {}
    for character in "@`\x85\u2028\u2029\ufeff":
        if character in text and (code := next(spare, None)):
            text = text.replace(character, chr(code))
            table[code] = character
    return text, table


def _flat(text: str) -> dict[str, Any] | None:
    """What `_parse` would give, or None if the text strays from the commonest shape in any way."""
    if len(text) > _MAX_EVENTS // 2 or _needs_escape(text):
        return None
    fields: dict[str, Any] = {}
    for key, value in _FLAT_ENTRY.findall(text):
        if not key or key in fields:
            return None
        first = value[0]
        if first not in "'[|":
            fields[key] = None if value in _NULLS else value
        elif first == "'":
            fields[key] = value[1:-1]
        elif first == "[":
            items = value[1:-1].split(", ") if value != "[]" else []
            fields[key] = [None if item in _NULLS else item.strip("'") for item in items]
        else:
            block = value.replace("\n  ", "\n")
            fields[key] = block[3:] if value[1] == "-" else block[2:] + "\n"
    return fields


@cache
def _c_parser() -> Any:
    try:
        from ruamel.yaml.cyaml import CParser  # type: ignore[attr-defined]
    except ImportError:
        return None
    return CParser


def _parse(text: str, lines: dict[str, int] | None = None) -> dict[str, Any]:
    from ruamel.yaml import YAML

    if text.count("\n%TAG") > 100:  # libyaml compares each with all the others
        raise Unreadable("the file has too many %TAG lines", "remove them")
    text, table = _mask(text)
    try:
        if c_parser := _c_parser():
            try:
                return _build(c_parser(text).get_event, table, lines)
            except Unreadable:
                raise
            except Exception:  # libyaml refuses some valid YAML, such as [http://a/b]
                if len(text) > _MAX_RETRY:
                    raise
        return _build(YAML(typ="base", pure=True).parse(text).__next__, table, lines)
    except Unreadable as error:
        raise error from None
    except Exception as error:  # bad input also raises ValueError, AssertionError and others
        raise _syntax_error(error, text) from None


def _syntax_error(error: Exception, text: str) -> Unreadable:
    said = " ".join(str(getattr(error, part, "")) for part in ("context", "problem", "reason"))
    cause, hint = next(row[1:] for row in _SYNTAX if re.search(row[0], said))
    # What was left open is found out later, but is mended where it starts.
    left_open = re.search("quoted scalar|flow |simple key", said) and "escape" not in said
    mark = (left_open and getattr(error, "context_mark", None)) or getattr(error, "problem_mark", None)
    if mark:
        return Unreadable(cause, hint, line=mark.line + 1)
    control = re.search(_NEEDS_ESCAPE, text)
    return Unreadable(cause, hint, line=text.count("\n", 0, control.start()) + 1 if control else None)


def _refusal(event: Any, cause: str, hint: str) -> Unreadable:
    return Unreadable(cause, hint, line=event.start_mark.line + 1)


def _build(take: Callable[[], Any], table: dict[int, str], lines: dict[str, int] | None) -> dict[str, Any]:
    from ruamel.yaml import events

    root: dict[str, Any] | None = None
    parents: list[tuple[Any, str]] = []
    current: Any = None  # the mapping or list being filled
    key: str | None = None  # the key that awaits its value
    path = ""
    value: Any
    for _ in range(_MAX_EVENTS):
        event = take()
        kind = type(event)
        if kind is events.ScalarEvent:
            value = event.value
            if not value.isascii():
                value = _unmask(event, table)
        elif kind is events.MappingStartEvent:
            value = {}
        elif kind is events.SequenceStartEvent:
            value = []
        elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
            current, path = parents.pop()
            continue
        elif kind is events.StreamEndEvent:
            return root or {}
        elif kind is not events.AliasEvent:
            continue
        # Passing over an anchor or a tag would drop the first word of `body: !urgent call me`.
        if event.anchor is not None:
            raise _refusal(event, "aliases (*) and anchors (&) are not allowed", _QUOTE_IT)
        if event.ctag is not None and not event.tag.startswith("tag:yaml.org,2002:"):
            raise _refusal(event, "tags (!) are not allowed", _QUOTE_IT)

        if key is None and type(current) is dict:
            if kind is not events.ScalarEvent:
                raise _refusal(event, "a key is a list or a mapping", _QUOTE_IT)
            if value in current:
                name = f'the key "{value}"' if re.fullmatch("[A-Za-z][a-z_-]{0,23}", value) else "a key"
                raise _refusal(event, f"{name} appears twice", "keep one of them")
            key = value
            if lines is not None:
                lines[path + value] = event.start_mark.line + 1
            continue
        if kind is events.ScalarEvent and value in _NULLS and not event.style and event.ctag is None:
            value = None
        if key is not None:
            current[key] = value
        elif current is not None:
            current.append(value)
        elif value is None:  # an empty document
            continue
        elif root is not None:
            raise _refusal(
                event, "the file holds several documents", "remove the `---`; text goes under a key"
            )
        elif kind is events.MappingStartEvent:
            root = value
        else:
            raise _refusal(event, "the file is not a mapping", "write `key: value` lines")
        if kind is not events.ScalarEvent:
            if len(parents) == MAX_DEPTH:
                raise _refusal(event, f"nesting is deeper than {MAX_DEPTH} levels", "flatten it")
            parents.append((current, path))
            if lines is not None and current is not None:
                path = f"{path}{len(current) - 1 if key is None else key}."[:1024]  # every child copies it
            current = value
        key = None
    raise _refusal(event, f"the file holds more than {_MAX_EVENTS:,} keys, values and brackets", "split it")


def _unmask(event: Any, table: dict[int, str]) -> str:
    value: str = event.value
    for code, character in table.items():
        value = value.replace(chr(code), character)
    if event.style != '"':
        return value
    try:  # JSON writers spell an emoji as two escapes
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise _refusal(
            event, "an escape names half of a surrogate pair", "write the character itself"
        ) from None


def dump(fields: Mapping[str, Any]) -> bytes:
    """UTF-8 that `load` reads back exactly. Raises Invalid for what no reader would accept."""
    expected = _as_read(fields)
    problem = "it does not read back as it was written"
    for cautious in (False, True):
        text = "".join(_block(fields, "", cautious)) or "{}\n"
        try:
            data = text.encode()
        except UnicodeEncodeError:
            raise Invalid("the text is not valid Unicode", "convert it to UTF-8") from None
        if len(data) > MAX_FILE_BYTES:
            problem = "it would be larger than 1 MiB"
            continue
        try:
            if load(data) == expected:
                return data
        except Unreadable as error:
            problem = error.message
    raise Invalid(f"the file cannot be written: {problem}", "make it smaller or simpler")


def _as_read(value: object, depth: int = 1) -> object:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        return _inline(value, cautious=False)
    if depth > MAX_DEPTH:
        raise Invalid(f"nesting is deeper than {MAX_DEPTH} levels", "flatten it")
    if isinstance(value, Mapping):
        return {key: _as_read(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_read(item, depth + 1) for item in value]
    raise TypeError(f"cannot write a {type(value).__name__} as YAML")


def _block(fields: Mapping[str, Any], indent: str, cautious: bool) -> Iterator[str]:
    """The mapping's lines. When `cautious`, every string is in double quotes."""
    inner = indent + "  "
    for key, value in fields.items():
        name = _inline(key, cautious)
        # A key must be within 1,024 bytes of its colon, unless a question mark announces it.
        head = f"{indent}{name}:" if len(name) < 250 else f"{indent}? {name}\n{indent}:"
        if isinstance(value, Mapping) and value:
            yield head + "\n"
            yield from _block(value, inner, cautious)
        elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
            yield head + "\n"
            for item in value:
                if isinstance(item, Mapping) and item:
                    yield f"{inner}- " + "".join(_block(item, inner + "  ", cautious)).lstrip(" ")
                else:
                    yield f"{inner}- {_inline(item, cautious)}\n"
        elif (
            isinstance(value, str)
            and ("\n" in value or (key == "body" and not indent))
            and not (cautious or not value.strip() or _needs_escape(value))
        ):
            width = "2" if value[0] in " \t\n" else ""
            ending = "+" if value.endswith("\n\n") else "" if value.endswith("\n") else "-"
            yield f"{head} |{width}{ending}\n"
            yield from (f"{inner}{line}\n" if line else "\n" for line in value.removesuffix("\n").split("\n"))
        else:
            yield f"{head} {_inline(value, cautious)}\n"


def _inline(value: Any, cautious: bool, flow: bool = False) -> str:
    if value is None:
        return "null"
    if isinstance(value, int):
        return str(value).lower() if isinstance(value, bool) else str(int(value))
    if isinstance(value, Mapping):
        pairs = (f"? {_inline(k, cautious, True)} : {_inline(v, cautious, True)}" for k, v in value.items())
        return "{" + ", ".join(pairs) + "}"
    if not isinstance(value, str):
        return "[" + ", ".join(_inline(item, cautious, True) for item in value) + "]"
    if cautious or "\n" in value or "\t" in value or _needs_escape(value):
        return '"' + re.sub(rf'[\\"\n\t]|{_NEEDS_ESCAPE}', _escape, value) + '"'
    return value if _is_plain(value, flow) else "'" + value.replace("'", "''") + "'"


def _needs_escape(text: str) -> bool:
    # The first test spares most processes the compiling of a pattern.
    return not text.replace("\n", "").isprintable() and re.search(_NEEDS_ESCAPE, text) is not None


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return _ESCAPES.get(match[0]) or (f"\\x{code:02X}" if code < 0x100 else f"\\u{code:04X}")


def _is_plain(text: str, flow: bool) -> bool:
    lower = text.lower()
    return (
        text[:1].isalnum()
        and text.isprintable()
        and lower not in _OTHER_TYPES
        and not (text[0].isdigit() and not lower.strip(_NUMBER_CHARACTERS))
        and text[-1] not in " :"
        and ": " not in text
        and " #" not in text
        and not (flow and any(character in text for character in ",[]{}:?"))
    )
