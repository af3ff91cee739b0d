"""An example komnet plugin: it notes what was drained, and recalls it in the next brief."""

from collections.abc import Sequence
from pathlib import Path

from komnet import Message
from komnet.plugins import Briefing, Section, hookimpl


def _journal(agent: str, network: str) -> Path:
    return Path.home() / f".komnet-journal.{network}.{agent}"


@hookimpl
def on_drained(agent: str, network: str, messages: Sequence[Message]) -> None:
    with _journal(agent, network).open("a") as journal:
        journal.writelines(f"{message.id} from {message.sender}\n" for message in messages)


@hookimpl
def brief_sections(briefing: Briefing) -> list[Section]:
    journal = _journal(briefing.agent, briefing.network)
    # Hooks are called at least once, so a line may be there twice.
    lines = list(dict.fromkeys(journal.read_text().splitlines())) if journal.exists() else []
    return [Section(title="Lately finished", lines=lines[-3:])]
