import shlex
import sys
from importlib.metadata import version
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("solve", "MODEL"),
        ("slove forest", "slove"),
        ("solve forest --criterion best", "blackwell"),
        ("solve forest --horizon -1", "horizon"),
        ("solve forest --horizon 2 --criterion average", "a horizon goes with"),
        ("solve forest --criterion proper", "needs gamma 1"),
        ("solve forest --gamma 1.5", "Error: gamma is 3/2"),
        ("solve forest --gamma 1e999999999", "limit"),
        ("solve forest --width 0", "--width"),
        ("solve forest --target done", "DRN"),
        ("solve forest -e is_rainy=true", "gym:ENV_ID"),
        ("solve forest --certificate nowhere/c.json", "no folder nowhere"),
        ("solve forest --certificate .", "is a folder"),
        ("solve forrest", "did you mean forest"),
        ("solve FrozenLake-v1", "did you mean gym:FrozenLake-v1"),
        ("solve missing.json", "missing.json: there is no such file"),
        ("solve .", "is a folder"),
        ("solve loop.json", "--gamma"),
        ("solve sums.json", "state 's', action 'a': the probabilities sum to 1/2"),
        ("solve seesaw.json", "'s'"),
        ("solve gym:FrozenLake-v1", "--gamma"),
        ("solve gym:FrozenLak-v1 --gamma 1", "FrozenLake"),
        ("solve gym:Blackjack-v1", "no table P"),
        ("solve gym:FrozenLake-v1 --gamma 1 -e is_slippery=no", "true or false"),
        ("solve gym:FrozenLake-v1 --gamma 1 -e slippery=false", "slippery"),
        ("solve gym:FrozenLake-v1 --gamma 1 -e is_slippery", "NAME=VALUE"),
        ("solve gym:FrozenLake-v1 --gamma 1 -e map_name=4x4 -e map_name=8x8", "twice"),
        ("solve gym:FrozenLake-v1 --gamma 1 -e desc=[SF,FG]", "not JSON"),
        ("judge forest missing.json", "missing.json"),
        ("judge forest loop.json", "loop.json: an answer is"),
        ("judge forest zeros.json --tolerance -1", "negative"),
        ("verify forest zeros.json", "zeros.json"),
    ],
)
def test_bad_input_gets_a_short_message_and_status_2(run, write, loop, command, words):
    write("sums.json", {"gamma": 1, "P": {"s": {"a": [["1/2", "s", 0]]}}})
    write("seesaw.json", {"gamma": 1, "P": {"s": {"a": [[1, "t", 1]]}, "t": {"a": [[1, "s", -1]]}}})
    write("zeros.json", {"values": [0, 0, 0]})
    result = run(*shlex.split(command), "--json")
    assert (result.status, result.out) == (2, "")
    assert words in result.err and len(result.err) < 400 and "itself failed" not in result.err


def test_a_certificate_never_overwrites_the_model(run, loop):
    before = Path(loop).read_bytes()
    assert run("solve", loop, "--gamma", "1", "--certificate", f"./{loop}").status == 2
    assert Path(loop).read_bytes() == before


def test_a_missing_extra_gives_its_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    result = run("solve", "gym:FrozenLake-v1", "--gamma", "1")
    assert result.status == 2 and 'pip install ".[gym]"' in result.err


@pytest.mark.parametrize(("error", "words"), [(MemoryError, "memory"), (ZeroDivisionError, "itself failed")])
def test_a_crash_is_never_taken_for_a_wrong_answer(run, monkeypatch, error, words):
    def crash(*_, **__):
        raise error

    monkeypatch.setattr("refdp.oracle.solving.solve", crash)
    result = run("solve", "forest")
    assert result.status == 2 and words in result.err and result.err.count("\n") == 1
    monkeypatch.setenv("REFDP_TRACEBACK", "1")
    with pytest.raises(error):
        run("solve", "forest")


def test_messages_cannot_steer_the_terminal(run):
    assert run("solve", "\x1b[2J.json").err == "Error: \\x1b[2J.json: there is no such file\n"


def test_the_version(run):
    assert run("--version") == (0, f"refdp {version('refdp')}\n", "")
