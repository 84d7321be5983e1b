"""What only a real process shows: imports, signals, pipes, encodings and terminals."""

import os
import signal
import subprocess
import sys

import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")
REFDP = [sys.executable, "-m", "refdp"]


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", "numpy flint rich scipy sympy"),
        ("solve frozen-lake", "scipy sympy hypothesis gymnasium matplotlib"),
    ],
)
def test_nothing_heavy_is_loaded_without_need(command, unwanted):
    script = (
        "import sys, refdp.cli; status = refdp.cli.main(); sys.exit(f'{status} ' + ' '.join(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script, *command.split()], capture_output=True, text=True)
    status, *loaded = result.stderr.split()
    assert status == "0" and set(loaded) & set(unwanted.split()) == set()


def test_ascii_only_output():
    environment = os.environ | {"PYTHONIOENCODING": "ascii", "COLUMNS": "80"}
    result = subprocess.run(
        [*REFDP, "solve", "frozen-lake", "--gamma", "1"], capture_output=True, env=environment
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert "| S [<]v^> |" in result.stdout.decode("ascii")


@posix
@pytest.mark.parametrize(("command", "status"), [("solve forest --json", 0), ("--help", 0), ("slove", 2)])
def test_a_closed_pipe_leaves_the_status_alone(command, status):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*REFDP, *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode == status and b"Broken" not in result.stderr


STUCK_IN_FLINT = """
import signal, sys, flint, refdp.cli, refdp.oracle.solving

def solve(*_, **__):
    print("calling", flush=True)
    (flint.fmpz(2) ** 1_000_003 - 1).is_probable_prime()  # one call, for far longer than the test waits

signal.signal(signal.SIGINT, signal.default_int_handler)
refdp.oracle.solving.solve = solve
sys.exit(refdp.cli.main(["solve", "forest"]))
"""


@posix
def test_a_terminal_shows_progress_and_ctrl_c_ends_a_call_into_flint():
    ours, theirs = os.openpty()
    command, environment = [sys.executable, "-c", STUCK_IN_FLINT], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as child:
        try:
            assert child.stdout.readline() == b"calling\n"
            screen = os.read(ours, 65536)
            child.send_signal(signal.SIGINT)
            assert child.wait(20) == -signal.SIGINT
        finally:
            child.kill()
            os.close(ours)
            os.close(theirs)
    assert b"reading the model" in screen
    assert screen.rfind(b"\x1b[?25h") > screen.rfind(b"\x1b[?25l")  # the cursor is left visible


def test_the_signal_handler_is_put_back(run):
    before = signal.getsignal(signal.SIGINT)
    assert [run("solve", name).status for name in ("forest", "nothing")] == [0, 2]
    assert signal.getsignal(signal.SIGINT) is before


def test_a_terminal_gets_the_same_text_in_colour(run, write, monkeypatch):
    from rich.text import Text

    model = write("m.json", {"gamma": 0, "P": {"[red]:smile:[/]": {"\x1b[2J": [[1, "[red]:smile:[/]", 1]]}}})
    arguments = "judge", model, write("a.json", {"values": [2]})
    plain = run(*arguments)
    monkeypatch.setenv("TERM", "xterm")
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    coloured = run(*arguments)
    assert "[red]:smile:[/]" in plain.out and plain.err == ""
    assert "\x1b[1" in coloured.out and Text.from_ansi(coloured.out).plain.strip() == plain.out.strip()
    assert "checking the answer" in coloured.err
