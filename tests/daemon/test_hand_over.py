"""Beside a daemon, a push to a path is the daemon's, unless that would change what the user gets."""

import os
import signal

import pytest
from team import eventually, git

from komnet.store import files

pytestmark = pytest.mark.slow


@pytest.fixture
def daemon(team, bob):
    process = team.daemon(bob)
    eventually(lambda: any("push-as" in name for name in files.names(bob.replica.file("signals"))))
    bob.sync()
    return process


def send(team, agent, *flags, code=0, **env):
    args = ("send", "arch", "hello", "--mention", "alice", "--json", *flags)
    return team.run(agent, *args, code=code, env={"PYTHONPROFILEIMPORTTIME": "1", **env})


def test_the_command_loads_no_git_library_and_its_word_is_true(team, alice, bob, daemon):
    def is_left_to_the_daemon():
        ran = send(team, bob)
        assert ran.json["delivery"] == "pushed"
        assert ran.json["id"] in git("ls-tree", "-r", "komnet", cwd=team.remote)
        return "dulwich" not in ran.err

    eventually(is_left_to_the_daemon)  # on a busy machine, one may tire of waiting


def test_a_commit_is_in_the_name_that_its_command_was_given(team, alice, bob, daemon):
    assert send(team, bob, GIT_AUTHOR_EMAIL="bob@example.com").json["delivery"] == "pushed"
    assert git("log", "-1", "--format=%ae", "komnet", cwd=team.remote).strip() == "bob@example.com"


def test_a_daemon_that_does_not_answer_holds_nothing_up(team, alice, bob, daemon):
    with files.lock(bob.replica.file("sync.lock")), bob.replica.local() as local, local.transaction():
        os.kill(daemon.pid, signal.SIGSTOP)  # while it holds no lock
    try:
        sent = send(team, bob).json
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    assert sent["delivery"] == "pushed"
    assert [item.id for item in alice.inbox().items] == [sent["id"]]


def test_a_push_that_fails_is_reported_with_its_cause(team, alice, bob, daemon):
    with team.offline():
        sent = send(team, bob).json
    assert sent["delivery"] == "queued"
    assert "cannot reach" in " ".join(sent["warnings"])
    eventually(lambda: [item.id for item in alice.inbox().items] == [sent["id"]])


def test_a_record_that_the_remote_refuses_is_an_error(team, alice, bob, daemon):
    team.hook("pre-receive", 'read old new ref; git diff --quiet "$old" "$new"')
    assert "was not sent" in send(team, bob, code=1).out
    assert not alice.inbox().items
