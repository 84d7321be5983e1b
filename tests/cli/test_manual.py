"""The console blocks of docs/commands.md show what the commands print.

`$ cat FILE` makes the file, `> FILE` redirects, `$ echo $?` shows the status, and `...` stands for any text.
"""

import doctest
import re
import shlex
from pathlib import Path

import typer

from refdp.cli.program import app

PAGE = (Path(__file__).parents[2] / "docs" / "commands.md").read_text("utf-8")


def test_shown_outputs(run):
    session = "".join(re.findall(r"^```console\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE))
    steps, status = re.split(r"^\$ ", session, flags=re.MULTILINE)[1:], None
    assert len(steps) > 10
    for step in steps:
        command, _, shown = step.partition("\n")
        program, *arguments = shlex.split(command)
        if program == "cat":
            Path(*arguments).write_text(shown, "utf-8")
            continue
        if command == "echo $?":
            printed = f"{status}\n"
        else:
            assert program == "refdp"
            status, out, err = run(*arguments)
            printed = out + err
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), (
            f"$ {command}\n{printed}"
        )


def test_every_option_is_described():
    commands = typer.main.get_command(app).commands
    options = {
        name for c in ("solve", "judge", "verify", "models") for p in commands[c].params for name in p.opts
    }
    assert [name for name in options if name.startswith("-") and not re.search(f"`{name}[` ]", PAGE)] == []
    assert [name for name in commands if f"refdp {name}" not in PAGE] == []
