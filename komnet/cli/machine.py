"""`komnet daemon`, `policy` and `completion`."""

from __future__ import annotations

import click

from komnet.cli import frame, output
from komnet.daemon import control, service
from komnet.ops import policy as policies
from komnet.ops.agent import require_network
from komnet.store.home import Home


@click.group(cls=frame.Group)
def daemon() -> None:
    """Keep the inbox fresh in the background. Optional."""


def _home() -> Home:
    require_network(home := Home())
    return home


def _report(status: control.DaemonStatus) -> None:
    output.emit(status, lambda s: f"the daemon is {s.detail}")


@daemon.command("start")
def start() -> None:
    """Start the daemon, unless it is running."""
    _report(control.start(_home()))


@daemon.command("stop")
def stop() -> None:
    """Stop the daemon."""
    _report(control.stop(Home()))


@daemon.command("status")
def status() -> None:
    """Whether the daemon is running."""
    _report(control.status(Home()))


@daemon.command("run")
def run() -> None:
    """Run the daemon in the foreground."""
    from komnet.daemon import loop

    if not loop.run(_home()):
        _report(control.status(Home()))


@daemon.command("install")
def install() -> None:
    """Have systemd or launchd start the daemon at login."""
    output.emit(
        service.install(_home()),
        lambda s: f"wrote {s.unit}\nit starts at your next login, or now with: {s.next}",
    )


@daemon.command("uninstall")
def uninstall() -> None:
    """Remove the systemd unit or launchd agent."""
    output.emit(
        service.uninstall(Home()), lambda s: f"{s.unit} is removed\nif it is running, stop it with: {s.next}"
    )


@frame.command()
@click.option("--init", is_flag=True, help="Write a commented policy.yaml.")
def policy(init: bool) -> None:
    """What agents on this machine may do."""
    output.emit(policies.write_template(Home()) if init else policies.in_force(Home()))


@frame.command()
@click.argument("shell", type=frame.choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script for tab completion.

    For instance, in ~/.bashrc: eval "$(komnet completion bash)"
    """
    from click.shell_completion import get_completion_class

    kind, root = get_completion_class(shell), click.get_current_context().find_root().command
    assert kind is not None
    output.emit(
        {"script": kind(root, {}, "komnet", "_KOMNET_COMPLETE").source()}, lambda made: made["script"]
    )
