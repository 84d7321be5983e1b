"""The parts that are not verified: the checker's reader, the audit, and the README."""

import json
import re

import pytest

from tests.lean.programs import PROJECT, checker, lean, verdicts

README = (PROJECT / "README.md").read_text("utf-8")
GOOD = {"gamma": "1/2", "P": [[[["1", 0, "1", False]]], []], "values": ["2", "0"], "policy": [0, None]}


def first_action(*outcomes):
    return {"P": [[list(outcomes)], []]}


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"values": ["4/2", "-0"]}, "accepted"),
        ({"values": ["2", "1"]}, "rejected: state 1: the value is not"),
        ({"gamma": "2", "values": ["-1", "0"]}, "rejected: gamma is not between 0 and 1"),
        ({"gamma": "-1", "values": ["1/2", "0"]}, "rejected: gamma is not between 0 and 1"),
        ({"gamma": "1"}, "unreadable: witness: "),
        ({"gamma": 0.5}, "unreadable: gamma: "),
        ({"gamma": "0.5"}, 'unreadable: gamma: "0.5" is not an integer or a fraction'),
        ({"values": ["2", "0/0"]}, 'unreadable: values: state 1: "0/0" is not'),
        ({"values": ["2", ""]}, 'unreadable: values: state 1: "" is not'),
        ({"values": ["2"]}, "unreadable: values: 1 entries for 2 states"),
        ({"policy": [1, None]}, "unreadable: policy: state 0: there is no action 1"),
        ({"policy": [None, None]}, "unreadable: policy: state 0: "),
        ({"policy": [0, 0]}, "unreadable: policy: state 1: there is no action 0"),
        (first_action(["1", 2, "1", False]), "unreadable: P: state 0: there is no state 2"),
        (first_action(["1", 0, "1"]), "is not [probability, next, reward, done]"),
        (first_action(["3/2", 0, "1", False]), "a total above 1"),
        (first_action(["2", 0, "1", False], ["-1", 0, "1", False]), "a negative probability"),
    ],
)
def test_reader(change, verdict):
    assert verdict in verdicts([GOOD | change])[0]


def test_exit_status_is_that_of_the_worst_line():
    good, wrong = json.dumps(GOOD), json.dumps(GOOD | {"gamma": "1/3"})
    texts = [good, f"{good}\r\n\r\n{good}\r\n", f"{wrong}\n{good}", f"{{\n{wrong}", "", "\n"]
    assert [checker(text).returncode for text in texts] == [0, 0, 1, 2, 2, 2]


def test_audit_finds_each_way_to_cheat():
    cheats = """
theorem unfinished : False := sorry
axiom wish : False
private theorem wished : 0 = 1 := wish.elim
theorem compiled : 2 + 2 = 4 := by native_decide
def yes := true
@[implemented_by yes] def swapped := false
"""
    source = (PROJECT / "Audit.lean").read_text("utf-8").replace("\nrun_meta", f"{cheats}\nrun_meta")
    result = lean(source)
    assert result.returncode == 1
    assert "unfinished depends on the axiom sorryAx" in result.stdout
    assert "wished depends on the axiom wish" in result.stdout
    assert "compiled depends on the axiom" in result.stdout
    assert "swapped is replaced" in result.stdout


def test_readme_names_exist():
    cells = re.findall(r"^\| (`[^|]*)\|", README, re.MULTILINE)
    names = [name for cell in cells for name in re.findall(r"`([\w.]+)`", cell)]
    assert "check_sound" in names
    result = lean("import Refdp\n" + "".join(f"#check Refdp.{name}\n" for name in names))
    assert result.returncode == 0, result.stdout


def test_readme_session():
    pairs = re.findall(r"^\$ echo '(.*)' \| \S+/checker\n(.*\n)", README, re.MULTILINE)
    assert pairs
    assert [(text, checker(text).stdout) for text, _ in pairs] == pairs
