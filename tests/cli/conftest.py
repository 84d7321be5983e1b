import json
from pathlib import Path
from typing import NamedTuple

import pytest

from refdp.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def words(self):
        """The output, whatever its line breaks."""
        return " ".join(self.out.split())


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """The command, in this process, in an empty folder, 80 columns wide."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("REFDP_TRACEBACK", "")

    def run(*arguments):
        return Run(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, document):
        Path(tmp_path, name).write_text(json.dumps(document), "utf-8")
        return name

    return write


@pytest.fixture
def loop(write):
    """At gamma 1 waiting is greedy for v* and earns nothing. The file has no gamma."""
    return write("loop.json", {"P": {"s": {"wait": [[1, "s", 0]], "go": [[1, "end", 1]]}, "end": {}}})
