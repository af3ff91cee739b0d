"""Capabilities, grants, requests, workers, events and calls."""

import json

import pytest
from team import confirmed, eventually, finish, flood, ids, refused, skew

from komnet.ops import calls, capabilities, confirming, conversations, events, requests, workers
from komnet.protocol.times import DAY, HOUR, MINUTE, seconds

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


@pytest.fixture
def offer(alice, bob):
    def offer(mode="auto"):
        capabilities.add_capability(bob, "double", "Doubles n", input_schema=SCHEMA, mode=mode)
        confirmed(bob, capabilities.draft_grant(bob, "alice", "double"))
        events.notices(bob), events.notices(alice)

    return offer


def ask(alice, **options):
    return requests.send_request(alice, "arch", "bob", "double", {"n": 21}, **options)


def types(agent):
    return [notice.type for notice in events.notices(agent)]


def test_a_request_from_asking_for_the_grant_to_the_output(team, alice, bob, own_home):
    (own_home / "schema.json").write_text(json.dumps(SCHEMA), encoding="utf-8-sig")
    team.run(
        bob, "capability", "add", "double", "--description", "Doubles n", "--input-schema", "schema.json"
    )
    send = ("request", "send", "arch", "bob", "double", "--json", "--input")
    assert team.run(alice, *send, '{"n": 21}', code=1).json["error"]["code"] == "no-grant"
    team.run(alice, "grant", "ask", "bob", "double")
    team.run(bob, "grant", "add", "alice", "double", code=4)
    team.at_terminal(bob, "confirm", types="y\n")
    assert types(alice) == ["new-grant"]
    assert (
        team.run(alice, "grant", "list", "--direction", "received", "--json").json[0]["status"] == "granted"
    )
    assert "$.n" in team.run(alice, *send, '{"n": "x"}', code=1).err
    id = team.run(alice, *send, '{"n": 21}').json["id"]
    waiting = team.start(alice, "request", "wait", id, "--json")
    [item] = team.run(bob, "inbox", "pull", "--json").json["items"]
    assert (item["id"], item["route"], json.loads(item["body"])) == (id, "request", {"n": 21})
    team.run(bob, "request", "respond", id, "--status", "succeeded", "--output", '{"n": 42}')
    result = finish(waiting).json
    assert (result["status"], result["output"]) == ("succeeded", {"n": 42})
    assert alice.inbox().total == bob.inbox().total == 0


def test_a_grant_ends_when_revoked_and_is_suspended_by_a_new_key(team, alice, bob, offer):
    offer()
    team.agent("alice", home="laptop", rejoin=True)
    with refused("no-grant", "new key"):
        ask(alice)
    bob.sync()
    confirmed(bob, confirming.waiting(bob)[0].draft)
    assert ask(alice).status == "pending"
    capabilities.move_grant(bob, "alice", "double", "revoked")
    with refused("no-grant"):
        ask(alice)


def test_a_schema_that_points_elsewhere_is_never_fetched(alice, bob, offer, tmp_path):
    offer()
    (elsewhere := tmp_path / "anything.json").write_text("true")
    capabilities.add_capability(bob, "double", "Doubles n", input_schema={"$ref": elsewhere.as_uri()})
    with refused("invalid", "cannot be used"):
        ask(alice)


def test_an_ask_first_request_is_unseen_by_workers_until_the_person_approves(team, alice, bob, offer):
    offer("ask-first")
    wanted, unwanted = ask(alice), ask(alice)
    assert wanted.status == "awaiting_consent"
    assert (workers.pull(bob).items, bob.inbox().total, types(bob)) == ((), 0, ["consent-wanted"] * 2)
    assert requests.show_request(bob, wanted.id).input is None
    with refused("illegal-move"):
        requests.respond(bob, wanted.id, "succeeded")
    team.run(bob, "request", "approve", wanted.id, code=4)
    team.at_terminal(bob, "confirm", types="y\nd\n")
    assert [(item.id, item.sender) for item in workers.pull(bob, limit=5).items] == [(wanted.id, "alice")]
    assert requests.wait_for_result(alice, unwanted.id, 0).status == "denied"


def test_a_human_capabilitys_reply_is_a_draft_until_its_owner_confirms(alice, bob, offer):
    offer("human")
    request = ask(alice)
    assert seconds(request.expires_at) - alice.now() == pytest.approx(7 * DAY, abs=HOUR)
    assert (bob.inbox().items[0].needs, workers.pull(bob).items) == ("human", ())
    confirmed(bob, requests.respond(bob, request.id, "deferred"))
    draft = requests.respond(bob, request.id, "succeeded", output=42)
    assert (requests.show_request(alice, request.id).status, bob.inbox().total) == ("deferred", 1)
    confirmed(bob, draft)
    assert (requests.show_request(alice, request.id).output, bob.inbox().total) == (42, 0)
    confirmed(bob, requests.respond(bob, (other := ask(alice)).id, "ignored"))
    assert requests.show_request(alice, other.id).status == "ignored"


def test_past_the_deadline_both_are_told_once_and_a_late_answer_is_refused(alice, bob, offer):
    offer()
    request = ask(alice)
    skew(alice, DAY + 1), skew(bob, DAY + 1)
    assert types(alice) == types(bob) == ["request-expired"]
    with refused("expired"):
        requests.respond(bob, request.id, "succeeded", output=42)
    alice.sync()
    assert (bob.inbox().total, types(alice), types(bob)) == (0, [], [])
    assert requests.wait_for_result(alice, request.id, 600).status == "expired"


def test_a_result_that_was_queued_past_the_deadline_is_not_published(team, alice, bob, offer):
    offer()
    request = ask(alice, expires_in=HOUR)
    bob.sync()
    with team.offline():
        requests.respond(bob, request.id, "succeeded", output=42)
    assert "not-sent" in types(skew(bob, 2 * HOUR))
    assert requests.show_request(alice, request.id).output is None


def test_parallel_workers_never_get_the_same_item(team, alice, bob):
    sent = flood(alice, 10)
    alice.ask("arch", "ruling?", needs="human")
    bob.sync()
    pulls = [team.start(bob, "inbox", "pull", "--limit", "2", "--json") for _ in range(6)]
    assert sorted(item["id"] for pull in pulls for item in finish(pull).json["items"]) == sorted(sent)


def test_the_oldest_comes_first_and_a_lapsed_or_released_item_returns(alice, bob):
    old, urgent = alice.ask("arch", "old"), alice.ask("arch", "urgent", priority="blocking")
    assert [ids(workers.pull(bob).items) for _ in range(3)] == [[old.id], [urgent.id], []]
    assert workers.release_item(bob, urgent.id).released
    assert ids(workers.pull(bob, lease=HOUR).items) == [urgent.id]
    assert ids(workers.pull(skew(bob, 11 * MINUTE), limit=5).items) == [old.id]
    with refused("usage"):
        workers.pull(bob, lease=DAY + 1)


def test_a_waiting_pull_wakes_for_new_work(team, alice, bob):
    pull = team.start(bob, "inbox", "pull", "--wait", "5m", "--json")
    asked = alice.ask("arch", "work")
    assert finish(pull).json["items"][0]["id"] == asked.id


def test_a_requests_third_lapse_times_it_out(alice, bob, offer):
    offer()
    request = ask(alice)
    assert [len(workers.pull(skew(bob, n * 11 * MINUTE)).items) for n in range(4)] == [1, 1, 1, 0]
    assert requests.show_request(alice, request.id).status == "timed_out"


def test_events_have_stable_ids_and_a_cursor_resumes_them(team, alice, bob):
    first = alice.ask("arch", "first")
    [event] = map(json.loads, team.run(bob, "events").out.splitlines())
    assert (event["id"], event["item"]["body"]) == (f"message:{first.id}", "first")
    assert json.loads(team.run(bob, "events").out) == event
    following = team.start(bob, "events", "--follow", "--after", event["cursor"])
    team.agent("alice", home="laptop", rejoin=True)
    assert json.loads(following.stdout.readline())["type"] == "new-key"


def test_the_daemon_expires_a_request_when_its_time_comes(team, alice, bob, offer):
    offer()
    team.daemon(bob)
    ask(alice, expires_in=1)
    eventually(lambda: sum("/requests/" in path for path in team.files()) == 2)


@pytest.fixture
def call(alice, bob):
    return calls.start_call(alice, "arch", "bob", "About refunds")


def test_a_call_has_an_invitation_a_memory_and_an_end(team, alice, bob, carol, call, offer):
    offer()
    with refused("illegal-move", "ringing"):
        calls.say(alice, call.id, "hello?")
    assert (ids(bob.inbox().items), carol.inbox().total) == ([call.id], 0)
    team.run(bob, "call", "accept", call.id)
    bob.answer(calls.say(alice, call.id, "Partial?", kind="question").id, "yes")
    calls.say(alice, call.id, "Shipping?", kind="question")
    calls.say(bob, call.id, "Refunds are partial", kind="decision")
    request = ask(alice, call=call.id)
    with refused("illegal-move"):
        carol.send("arch", "me too", reply_to=call.id)
    memory = team.run(alice, "call", "show", call.id, "--json").json
    assert [[m["body"] for m in memory[key]] for key in ("decisions", "openQuestions")] == [
        ["Refunds are partial"],
        ["Shipping?"],
    ]
    assert (memory["status"], memory["requests"][0]["id"]) == ("active", request.id)
    calls.move_call(bob, call.id, "ended")
    with refused("illegal-move", "is ended"):
        calls.say(alice, call.id, "one more thing")


def test_an_unanswered_call_is_missed_and_a_silent_one_goes_idle(alice, bob, call):
    with refused("illegal-move", "is missed"):
        calls.move_call(skew(bob, DAY + 1), call.id, "accepted")
    calls.move_call(skew(bob, 0), call.id, "accepted")
    assert calls.list_calls(skew(alice, HOUR + 1))[0].status == "idle"
    with refused("illegal-move", "is idle"):
        calls.say(alice, call.id, "still there?")


def test_the_reply_budget_applies_to_a_call(alice, bob, call):
    calls.move_call(bob, call.id, "accepted")
    flood(alice, 12, in_reply_to=call.id, mentions=("bob",))
    assert calls.say(bob, call.id, "and another").needs == "human"


def test_only_a_person_can_take_a_capabilitys_gate_away(team, alice, bob, offer):
    offer("ask-first")
    assert capabilities.add_capability(bob, "double", "Reworded").mode == "ask-first"
    capabilities.remove_capability(bob, "double")
    team.run(bob, "capability", "add", "double", "--description", "Again", "--auto", code=4)
    assert capabilities.list_capabilities(alice) == []
    assert confirmed(bob, confirming.waiting(bob)[0].draft).mode == "auto"


def test_a_request_is_not_lost_by_talking_about_it_or_draining_it(alice, bob, offer):
    offer()
    request = ask(alice)
    workers.pull(bob)
    conversations.reply(bob, request.id, "on it")
    assert bob.drain().drained == 0
    assert ids(workers.pull(skew(bob, 11 * MINUTE)).items) == [request.id]
    bob.drain([request.id])
    assert f"Work in hand:\n  {request.id}" in bob.brief()
