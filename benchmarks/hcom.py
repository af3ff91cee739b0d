"""hcom, a mailbox for the agents of one machine, as a second baseline.

It runs only with an empty environment, a temporary HOME, no relay, and a network namespace that has
nothing but loopback. The timing is done inside that namespace, so that entering it is not counted.
"""

import json
import shutil
import socket
import sys

from benchmarks import logs
from benchmarks.processes import interleaved, run
from benchmarks.report import NotDone, Row, Skipped, check
from benchmarks.rig import PROJECT, make_venv
from benchmarks.sending import Post

REQUIREMENT = "hcom==0.7.31"


def _isolation():
    if not (unshare := shutil.which("unshare")):
        raise Skipped("there is no `unshare` to give it a network namespace")
    try:
        run([*(argv := [unshare, "--map-root-user", "--net"]), sys.executable, "-c", ""], {})
    except NotDone as error:
        raise Skipped(f"no network namespace can be made: {error}") from None
    return argv


def hcom(rig):
    """hcom's send and list, beside komnet's"""
    isolation = _isolation()
    programs = make_venv(rig.cache / "hcom-venv")
    try:
        run([programs / "pip", "install", "--only-binary=:all:", REQUIREMENT])
    except NotDone as error:
        raise Skipped(f"it cannot be installed: {error}") from None
    (home := rig.fresh("hcom")).mkdir()
    sender, reader, post = rig.reader(rig.sizes.small), rig.reader(rig.sizes.medium), Post(rig)
    order = {
        "hcom": str(programs / "hcom"),
        "home": str(home),
        "komnet": str(rig.bin / "komnet"),
        "sender": rig.env_of(sender),
        "reader": rig.env_of(reader),
        "pending": rig.sizes.medium,
        "texts": [post.text(sender) for _ in range(rig.sizes.rounds + 1)],
    }
    with rig.daemon(reader):
        took = run([*isolation, sys.executable, "-m", __name__], {}, PROJECT, json.dumps(order)).json
    post.check()
    for ours, note, theirs in (
        ("send", "pushed to a path remote", "send"),
        ("inbox --json", f"{rig.sizes.medium:,} pending", "list --json"),
    ):
        mine, other = took[f"komnet {ours}"], took[f"hcom {theirs}"]
        measured = f"{mine / other:.1f} x ({mine * 1000:.0f} ms against {other * 1000:.1f} ms)"
        yield Row(
            f"`{ours}` ({note}) against `{theirs}` of {REQUIREMENT.replace('==', ' ')}", "none", measured
        )


def _measure(order):
    check([name for _, name in socket.if_nameindex()] == ["lo"], "the namespace has more than loopback")
    home, texts = order["home"], list(order["texts"])

    def theirs(*args):
        return run([order["hcom"], *args], {"HOME": home}, home)

    def ours(who, *args):
        return run([order["komnet"], *args, "--json"], order[who], home)

    def timed(ran, is_right):
        check(is_right(ran.json), f"a wrong answer: {ran.out[:200]}")
        return ran.seconds

    check("not configured" in theirs("relay").out, "its relay is not off")
    for name in ("anna", "bert"):
        theirs("start", "--as", name)
    their_send = ("send", "@bert", "--name", "anna", "--json", "--", texts[0])
    our_send = ("send", logs.ROOMS[0], "--mention", logs.AUTHORS[0])
    jobs = {
        "hcom send": lambda: timed(theirs(*their_send), lambda sent: sent["delivered_to"] == ["bert"]),
        "hcom list --json": lambda: timed(theirs("list", "--json"), lambda agents: len(agents) == 2),
        "komnet send": lambda: timed(
            ours("sender", *our_send, texts.pop()), lambda m: m["delivery"] == "pushed"
        ),
        "komnet inbox --json": lambda: timed(
            ours("reader", "inbox"), lambda p: p["total"] == order["pending"]
        ),
    }
    took = interleaved(len(texts) - 1, jobs)
    unread = {agent["name"]: agent["unread_count"] for agent in theirs("list", "--json").json}
    check(unread["bert"] == len(order["texts"]), f"hcom delivered {unread['bert']} of {len(order['texts'])}")
    return took


if __name__ == "__main__":
    print(json.dumps(_measure(json.load(sys.stdin))))
