"""Decisions, search, sealing, and who is there."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from team import eventually, flood, ids, refused, skew

from komnet.ops import people, reading, sealing
from komnet.protocol.times import DAY, MINUTE


def test_a_superseded_decision_is_marked_wherever_it_is_shown(team, alice, bob):
    old = alice.decide("arch", "Use REST", "It is simple.")
    alice.create_room("ops")
    new = alice.decide("ops", "Use gRPC", supersedes=old.id[-7:])
    assert [(d.id, d.superseded_by) for d in reading.decisions(bob)] == [(old.id, new.id), (new.id, None)]
    for shown in (bob.inbox().items[0], bob.read("arch")[0], bob.search("REST")[0]):
        assert (shown.body, shown.superseded_by) == ("Use REST\n\nIt is simple.", new.id)
    for args in (["decisions"], ["inbox", "--brief"], ["conversation", "list"]):
        assert "SUPERSEDED" in team.run(bob, *args).out
    with refused("invalid", "already superseded"):
        bob.decide("arch", "Use SOAP", supersedes=old.id)


TEXTS = [
    "Refunds are partial",
    "call retry_once(ctx) in C++",
    "plain C is fine",
    "退款可以部分处理吗",
    "x => y",
    'say "NEAR" AND go',
]


def test_punctuation_code_and_cjk_are_searchable_and_never_a_syntax_error(alice):
    for text in TEXTS:
        alice.send("arch", text)
    for query, found in {
        "refund?": [0],
        "retry_once(ctx)": [1],
        "C++": [1],
        "部分": [3],
        "分部": [],
        "=>": [4],
        '"NEAR" AND': [5],
        '"are partial"': [0],
        '"partial are"': [],
        '"': [5],
        "* OR (": [],
        "text:x": [],
        "\0'": [],
        "?": [],
    }.items():
        assert [TEXTS.index(m.body) for m in alice.search(query)] == found, query


def test_search_ranks_and_filters(alice, bob):
    best = skew(alice, -9 * DAY).send("arch", "ledger ledger ledger")
    passing = bob.send("arch", "a long remark that happens to mention the ledger among many other things")
    bob.create_room("ops")
    task = bob.create_task("ops", "Tidy up, at some length, whatever there is to tidy.", title="Ledger docs")
    assert ids(bob.search("ledger"))[0] == best.id
    assert ids(bob.search("ledger", room="ops")) == [task.id]
    assert ids(bob.search("ledger", sender="Alice")) == [best.id]
    assert set(ids(bob.search("ledger", since="7d"))) == {passing.id, task.id}


def test_a_seal_removes_nothing_and_an_agent_that_was_away_gets_all_its_mail(team, alice, bob):
    kept = [alice.decide("arch", "needle decided").id, alice.ask("arch", "needle open?").id]
    sent = flood(alice, 600, body="needle {n}")
    files = set(team.files())
    assert sealing.check_seal(alice, "arch").would_seal == 100
    assert sealing.seal(alice, "arch").sealed == 100
    assert files < set(team.files())
    assert ids(alice.read("arch", before=sent[100])) == kept
    assert ids(reading.history(alice, "arch", before=sent[100], limit=100)) == sent[:100]
    assert (alice.search("needle 7"), ids(alice.search("needle 7", sealed=True))) == ([], [sent[7]])
    assert bob.inbox().total == 602
    assert ids(bob.search("needle 7")) == [sent[7]]


def test_two_agents_sealing_at_once_is_harmless(team, alice, bob):
    flood(alice, 510)
    with ThreadPoolExecutor() as pool:
        assert sorted(result.sealed for result in pool.map(sealing.seal, (alice, bob), ["arch"] * 2)) == [
            0,
            10,
        ]
    assert sum("/digests/" in path for path in team.files()) == 1


def test_the_daemon_seals_what_is_old_and_that_is_no_sign_of_life(team, alice, bob):
    skew(bob, -40 * DAY).send("arch", "long ago")
    team.daemon(bob)
    eventually(lambda: any("/digests/" in path for path in team.files()))
    assert alice.read("arch") == []
    assert presence(alice)["bob"] == "stale"


def presence(agent):
    return {each.id: each.status for each in people.presence(agent)}


def test_presence_goes_stale_and_away_is_believed_until_the_next_write(alice, bob):
    people.announce(bob, away=True)
    assert presence(alice) == {"alice": "live", "bob": "away"}
    assert presence(skew(alice, 16 * MINUTE)) == {"alice": "stale", "bob": "away"}
    bob.send("arch", "back")
    assert presence(skew(alice, 0))["bob"] == "live"
    skew(bob, 900 * DAY).send("arch", "from the future")
    assert presence(alice)["bob"] == "stale"


def test_a_profile_keeps_what_an_update_leaves_out(team, alice, bob):
    team.run(bob, "profile", "update", "--role", "payments", "--help-with", "refunds", "--help-with", "tax")
    team.run(bob, "profile", "update", "--focus", "retries")
    shown = team.run(alice, "profile", "bob", "--json").json
    assert (shown["role"], shown["currentFocus"], shown["canHelpWith"]) == (
        "payments",
        "retries",
        ["refunds", "tax"],
    )
    assert team.run(alice, "agents", "--json").json[1]["role"] == "payments"


def test_a_handshake_and_its_ack_prove_the_link_both_ways(team, alice, bob):
    opened = team.run(alice, "handshake", "arch", "--json").json
    assert (opened["addressed"], opened["peers"][0]["status"]) == (["bob"], "live")
    [item] = bob.inbox(tag="handshake").items
    assert team.run(bob, "handshake", "ack", item.id, "--json").json["role"] == "ack"
    assert "tags=handshake-ack" in team.run(alice, *opened["watch"].split()[1:]).out
    assert bob.inbox().total == 0


@pytest.mark.parametrize(
    "args", [["read", "arch"], ["history", "arch"], ["search", "word"], ["conversation", "list"]]
)
def test_lists_stay_in_budget_whatever_the_bodies(team, alice, args):
    flood(alice, 60, body="word " * 2000)
    assert len(team.run(alice, *args, "--json").out) < 29_000
