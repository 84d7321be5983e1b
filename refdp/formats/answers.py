"""An answer file: values, q-values or a policy from any solver, for `judge`.

A file that cannot be read is an error. One that reads, but does not fit the model or holds NaN, is
a wrong answer, and goes on to `judge`, which fails it.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from refdp.core.errors import AnswerError, quote
from refdp.core.mdp import MDP
from refdp.core.policy import labelled, read_policy
from refdp.core.values import read_extended
from refdp.formats import documents
from refdp.formats.files import PathLike, about, read_text
from refdp.formats.keys import Keys

_PARTS = {"values": ("values", "value", "v"), "q": ("q", "q_values"), "policy": ("policy", "pi")}


def load_answer(path: PathLike, mdp: MDP, horizon: int | None = None) -> dict[str, Any]:
    """The keyword arguments `values`, `q` and `policy` for `judge`, as far as the file has them.

    `horizon` is the one that `judge` will get. It tells a policy for each step from a single one.
    """
    with about(path, AnswerError):
        return from_document(documents.parse(read_text(path)), mdp, horizon)


def from_document(document: Any, mdp: MDP, horizon: int | None = None) -> dict[str, Any]:
    """`load_answer`, for JSON that is already parsed."""
    parts = _parts(document)
    states, actions = Keys(mdp.labels.states), Keys(mdp.labels.actions)
    for part in parts.keys() - {"policy"}:
        _check_numbers(parts[part], part)
    if "values" in parts:
        parts["values"] = _relabelled(parts["values"], states, _same)
    if "q" in parts:
        parts["q"] = _relabelled(parts["q"], states, lambda row: _relabelled(row, actions, _same))
    if "policy" in parts:
        parts["policy"] = _plan(parts["policy"], mdp, states, actions, horizon)
    return parts


def _parts(document: Any) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    if isinstance(document, dict):
        documents.check_header(document, "answer")
        for part, names in _PARTS.items():
            found = [key for key, value in document.items() if key.lower() in names and value is not None]
            if len(found) > 1:
                raise AnswerError(f"both {found[0]!r} and {found[1]!r} give the {part}: keep one")
            if found:
                parts[part] = document[found[0]]
                if not isinstance(parts[part], (dict, list)):
                    raise AnswerError(f'"{found[0]}" must be a list or an object, not {quote(parts[part])}')
    if not parts:
        raise AnswerError('an answer is an object with at least one of "values", "q" and "policy"')
    return parts


def _check_numbers(value: Any, place: str, depth: int = 2) -> None:
    """Refuse text that is no number, such as 1/0."""
    if isinstance(value, str) and value.strip().lower().lstrip("+-") != "nan":
        read_extended([value], lambda _: place)
    elif depth and isinstance(value, (dict, list)):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(inner, float):
                _check_numbers(inner, f"{place}[{quote(key)}]", depth - 1)


def _same(value: Any) -> Any:
    return value


def _relabelled(value: Any, keys: Keys, entry: Callable[[Any], Any]) -> Any:
    if not isinstance(value, dict):
        return [entry(x) for x in value] if isinstance(value, list) else value
    found = {keys.find(key): entry(x) for key, x in value.items()}
    if len(found) < len(value):
        raise AnswerError(f"two of the keys {quote(list(value))} name the same thing")
    return found


def _plan(written: Any, mdp: MDP, states: Keys, actions: Keys, horizon: int | None) -> Any:
    def action(entry: Any) -> Any:
        return _relabelled(entry, actions, _same) if isinstance(entry, dict) else actions.find(entry)

    def reads(policy: Any) -> Any:
        with suppress(AnswerError):
            return labelled(mdp.labels, read_policy(mdp.labels, policy))
        return None

    single = _relabelled(written, states, action)
    if not isinstance(written, list) or not all(isinstance(step, (dict, list)) for step in written):
        return single
    if horizon is not None and len(written) != horizon:
        return single
    steps = [_relabelled(step, states, action) for step in written]
    if len(written) != len(mdp.states):
        return steps
    # There are as many entries as states, so this may also be one stochastic policy.
    read = [reads(step) for step in steps]
    if None in read:
        return single
    if reads(single) is None or (horizon is not None and isinstance(written[0], dict)):
        return read
    return single
