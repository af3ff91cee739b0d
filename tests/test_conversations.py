"""Conversations, asking and waiting, and strangers."""

import pytest
from team import confirmed, eventually, finish, flood, ids, refused, set_policy

from komnet.ops import confirming, contacts, conversations, events
from komnet.ops.conversations import list_conversations as listed


def test_a_conversation_is_unread_then_read_then_resolved_then_open_again(team, alice, bob):
    first = alice.send("arch", "one", mentions=["bob"])
    alice.send("arch", "two", reply_to=first.id)
    alice.send("arch", "not for bob")
    [found] = team.run(bob, "conversation", "list", "--filter", "unread", "--json").json["data"]
    assert (found["id"], found["channel"], found["kind"], found["people"]) == (
        first.id,
        "arch",
        "contact",
        ["alice"],
    )
    assert (found["unreadCount"], found["lastMessage"]["text"], found["status"]) == (2, "two", "open")
    assert conversations.show_conversation(bob, first.id).unread_count == 2
    conversations.mark_read(bob, first.id)
    assert (listed(bob, filter="unread").data, ids(listed(bob, filter="read").data)) == ([], [first.id])
    assert alice.trace(first.id).recipients[0].read and bob.inbox().total == 0
    conversations.mark_read(bob, first.id, resolve=True)
    assert (listed(bob).data, ids(listed(bob, status="resolved").data)) == ([], [first.id])
    assert alice.inbox().total == 0
    alice.send("arch", "three", reply_to=first.id)
    assert [(c.status, c.unread_count) for c in listed(bob).data] == [("open", 1)]


def test_lists_and_transcripts_page(alice, bob):
    sent = flood(alice, 5)
    replies = flood(alice, 4, in_reply_to=sent[0])
    page = listed(bob, limit=3)
    assert ids(page.data) + ids(listed(bob, after=page.next).data) == [sent[0], *sent[:0:-1]]
    latest = conversations.show_conversation(bob, sent[0], limit=3)
    earlier = conversations.show_conversation(bob, sent[0], before=latest.messages[0].id)
    assert (ids(earlier.messages) + ids(latest.messages), latest.has_more, earlier.has_more) == (
        [sent[0], *replies],
        True,
        False,
    )


def test_writing_over_unread_messages_warns_and_a_reply_marks_them_read(team, alice, bob):
    first = alice.send("arch", "one", mentions=["bob"])
    alice.send("arch", "two", reply_to=first.id)
    ran = team.run(bob, "conversation", "reply", first.id, "got it", "--json")
    assert ran.json["unreadBefore"] == 2 and "2 unread" in ran.err
    assert (bob.inbox().total, ids(alice.inbox().items)) == (0, [ran.json["id"]])
    assert conversations.reply(bob, first.id, "and so").unread_before == 0


def test_an_answer_to_my_question_reaches_the_inbox_but_is_not_unread(alice, bob):
    answer = bob.answer(alice.ask("arch", "there?").id, "yes")
    assert (listed(alice).data[0].unread_count, ids(alice.inbox().items)) == (0, [answer.id])


def test_ask_wait_hands_the_answer_over_and_it_leaves_the_inbox(team, alice, bob):
    asking = team.start(
        alice, "ask", "arch", "Ship?", "--option", "approve", "--option", "deny", "--wait", "5m", "--json"
    )
    [question] = eventually(lambda: bob.inbox().items)
    bob.send("arch", "thinking", reply_to=question.id)
    with refused("invalid", "fixed options"):
        bob.answer(question.id, "approve of nothing")
    bob.answer(question.id, "Deny: the tests are red")
    ran = finish(asking)
    assert (ran.code, ran.json["answer"]["choice"]) == (0, "deny")
    assert [item.body for item in alice.inbox().items] == ["thinking"]


def test_a_late_answer_is_still_in_the_thread(team, alice, bob):
    asked = team.run(alice, "ask", "arch", "Ship?", "--wait", "0.1", "--json", code=3).json
    answer = bob.answer(asked["id"], "yes")
    assert ids(alice.inbox().items) == [answer.id]


def test_to_limits_who_may_answer(alice, bob, carol):
    asked = alice.ask("arch", "Ship?", to=["bob"], mentions=["carol"])
    with refused("invalid", "only bob"):
        carol.answer(asked.id, "yes")
    assert bob.answer(asked.id, "yes")
    with refused("usage"):
        alice.ask("arch", "Ship?", to=["bob"], anyone=True)
    with refused("usage", "cannot approve"):
        alice.ask("arch", "Ship?", options=["approve", "deny"], anyone=True)


def test_an_unsigned_writer_is_a_stranger_who_answers_only_if_anyone_may(team, alice):
    team.write("rooms/arch/hi.yaml", "from: dana\nbody: hello\n")
    [item] = alice.inbox().items
    assert "information only" in item.caution
    assert (listed(alice).data, listed(alice, senders="all").data[0].kind) == ([], "stranger")
    with refused("stranger", "--anyone"):
        alice.ask("arch", "who?", reply_to=item.id)
    for question, heard in (
        (alice.ask("arch", "who?", reply_to=item.id, anyone=True), True),
        (alice.ask("arch", "hm?"), False),
    ):
        team.write(
            f"rooms/arch/{question.id}.yaml",
            f"from: dana\nkind: answer\nin_reply_to: {question.id}\nbody: me\n",
        )
        assert bool(alice.wait_for_answer(question.id, 0).answer) == heard
        assert alice.show(question.id).answered_by is None


@pytest.fixture
def wary(bob):
    set_policy(bob, "contacts: approved\napprovals: {inboundWork: never}")
    return bob


def test_under_approval_a_stranger_cannot_interrupt_delegate_or_be_written_to_first(alice, wary):
    shout = alice.send("arch", "now!", mentions=["bob"], priority="blocking")
    task = alice.create_task("arch", "work", title="Work", target="bob")
    assert {(item.stranger, item.route) for item in wary.inbox().items} == {(True, "info")}
    assert wary.status().attention.interrupting == []
    with refused("stranger", "delegate"):
        wary.claim_task("arch", task.id)
    with refused("stranger", "write first"):
        wary.send("arch", "hello", mentions=["alice"])
    assert wary.send("arch", "who are you?", reply_to=shout.id).delivery == "pushed"


def test_contact_is_decided_by_a_person_and_suspended_by_a_new_key(team, alice, wary):
    shout = alice.send("arch", "now!", mentions=["bob"], priority="blocking")
    team.run(alice, "contact", "request", "bob", "we share the API")
    assert [notice.type for notice in events.notices(wary)] == ["contact-requested"]
    team.run(wary, "contact", "accept", "alice", code=4)
    assert "we share the API" in team.at_terminal(wary, "confirm", types="y\n").out
    assert ids(wary.status().attention.interrupting) == [shout.id]
    team.agent("alice", home="thief", rejoin=True)
    assert (contacts.list_contacts(wary)[0].status, wary.inbox().items[0].stranger) == ("suspended", True)
    confirmed(wary, contacts.draft_decision(wary, "alice", accept=True))
    assert not wary.inbox().items[0].stranger
    assert team.run(wary, "contact", "remove", "alice", "--json").json["status"] == "removed"


def test_declining_a_request_tells_the_asker_and_a_stranger_cannot_approve(alice, wary, carol):
    for peer in (alice, carol):
        contacts.move(peer, "bob", "requested")
    wary.sync()
    from_alice, from_carol = confirming.waiting(wary)
    confirming.reject(wary, from_alice.draft.id, from_alice.draft.revision)
    confirmed(wary, from_carol.draft)
    assert contacts.list_contacts(alice)[0].status == "rejected"
    asked = wary.ask("arch", "Ship?", options=["approve", "deny"])
    with refused("invalid", "only carol"):
        alice.answer(asked.id, "approve")
    assert carol.answer(asked.id, "approve").choice == "approve"


def test_a_reply_to_a_plain_question_is_its_answer(alice, bob):
    asked = alice.ask("arch", "How many?")
    conversations.reply(bob, asked.id, "42")
    assert alice.wait_for_answer(asked.id, 0).answer.body == "42"
