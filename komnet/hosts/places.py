"""Where each host keeps its settings, for one project or for the user."""

from __future__ import annotations

import os
import sys

from komnet.protocol.values import Value

HOOKED = ("claude-code", "codex", "cursor")
HOSTS = (*HOOKED, "claude-desktop")


class Places(Value):
    servers: str
    hooks: str | None = None
    skills: str | None = None
    subagents: str | None = None


def places(host: str, project: str | None) -> Places:
    """With no project, the user's own."""
    user = os.path.expanduser("~")
    top = project or user
    if host == "claude-code":
        moved = None if project else _folder_in("CLAUDE_CONFIG_DIR")
        folder = moved or f"{top}/.claude"
        return Places(
            servers=f"{project}/.mcp.json" if project else f"{moved or user}/.claude.json",
            hooks=f"{folder}/settings.json",
            skills=f"{folder}/skills",
            subagents=f"{folder}/agents",
        )
    if host == "codex":
        folder = (None if project else _folder_in("CODEX_HOME")) or f"{top}/.codex"
        return Places(
            servers=f"{folder}/config.toml", hooks=f"{folder}/hooks.json", skills=f"{top}/.agents/skills"
        )
    if host == "cursor":
        folder = f"{top}/.cursor"
        return Places(servers=f"{folder}/mcp.json", hooks=f"{folder}/hooks.json", skills=f"{folder}/skills")
    if sys.platform == "darwin":
        folder = f"{user}/Library/Application Support"
    else:
        folder = _folder_in("XDG_CONFIG_HOME") or f"{user}/.config"
    return Places(servers=f"{folder}/Claude/claude_desktop_config.json")


def claude_settings(project: str) -> list[str]:
    """Every settings file of the project's or the user's that Claude Code reads there."""
    shared = (places("claude-code", scope).hooks for scope in (project, None))
    return [f"{project}/.claude/settings.local.json", *filter(None, shared)]


def _folder_in(variable: str) -> str | None:
    value = os.environ.get(variable)
    return os.path.abspath(os.path.expanduser(value)) if value else None
