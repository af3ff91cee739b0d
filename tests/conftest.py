import os

import pytest
from team import Team

_INHERITED = ("KOMNET_", "GIT_", "XDG_", "CLAUDE", "CODEX_", "CURSOR_", "DBUS_", "DISPLAY", "WAYLAND_DISPLAY")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the user's home, settings, desktop or agent session, or starts a daemon unasked."""
    for name in os.environ:
        if name.startswith(_INHERITED) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("KOMNET_AUTOSTART", "0")
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path)
    yield team
    team.close()


@pytest.fixture
def alice(team):
    return team.agent("alice")


@pytest.fixture
def bob(team, alice):
    return team.agent("bob")


@pytest.fixture
def carol(team, bob):
    return team.agent("carol")
