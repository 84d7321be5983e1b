"""A model from a Gymnasium environment that publishes its table, as the toy-text ones do."""

import inspect
from typing import Any

import numpy as np

from refdp.core.errors import ModelError, quote
from refdp.core.mdp import MDP, Grid
from refdp.core.numbers import Number

_ONLOOKERS = frozenset(
    {
        *("Wrapper", "OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "Autoreset"),
        *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"),
    }
)
"""Gymnasium's wrappers whose `step` and `reset` leave an episode's states, actions and rewards alone."""


def from_gymnasium(env: Any, gamma: Number) -> MDP:
    """The model in an environment's table `P`, with its start distribution and its grid, if it has them.

    Raises `ModelError` if there is no `P`, or if the environment is known not to follow it. A time limit
    is no part of `P`: solve with `horizon=env.spec.max_episode_steps` to count it.
    """
    if isinstance(env, str):
        raise ModelError(f"from_gymnasium takes an environment, such as gymnasium.make({quote(env)})")
    layers = [env]
    while not _has(layers[-1], "P") and _has(layers[-1], "env"):
        layers.append(layers[-1].env)
    *wrappers, inner = layers
    name = type(inner).__name__
    if not _has(inner, "P"):
        raise ModelError(f"{name} has no table P of its dynamics, so there is no model to read")
    for wrapper in wrappers:
        if not all(_is_gymnasiums(_author(wrapper, method), _ONLOOKERS) for method in ("step", "reset")):
            raise ModelError(
                f"the wrapper {type(wrapper).__name__} can change rewards, actions or observations, so P is "
                "not the real dynamics; pass env.unwrapped for the model without it"
            )
    if getattr(inner, "fickle_passenger", False) and getattr(inner, "fickle_probability", 1):
        raise ModelError(
            "with fickle_passenger=True the destination changes outside the table P, so P is not the real "
            "dynamics; make the environment without it"
        )
    stock = next((kind for kind in type(inner).__mro__ if _is_toy_text(kind)), None)
    if stock is not None and _author(inner, "step") is not stock:
        raise ModelError(
            f"{name} replaces the step of {stock.__name__}, so P may not be the real dynamics; "
            "if it is, use MDP(env.unwrapped.P, gamma)"
        )
    starts_as_told = stock is None or _author(inner, "reset") is stock
    start = getattr(inner, "initial_state_distrib", None) if starts_as_told else None
    mdp = MDP(inner.P, gamma, start=start)
    grid = None if stock is None else _grid(inner, stock.__name__)
    if grid is None or mdp.states != range(grid.rows * grid.columns):
        return mdp
    return MDP.of(mdp.labels, mdp.arrays, gamma, start, grid)


def _has(layer: object, name: str) -> bool:
    """Whether the attribute is this layer's own. The wrappers of the old Gym forward every name."""
    return inspect.getattr_static(layer, name, None) is not None


def _author(layer: object, method: str) -> type | None:
    """The class whose method this is; None if the object has been given one of its own."""
    if method in getattr(layer, "__dict__", ()):
        return None
    return next((kind for kind in type(layer).__mro__ if method in vars(kind)), None)


def _is_gymnasiums(kind: type | None, names: frozenset[str]) -> bool:
    return kind is not None and kind.__module__.startswith(("gymnasium.", "gym.")) and kind.__name__ in names


def _is_toy_text(kind: type) -> bool:
    return _is_gymnasiums(kind, frozenset({"FrozenLakeEnv", "CliffWalkingEnv", "TaxiEnv"}))


def _grid(env: Any, kind: str) -> Grid | None:
    if kind == "FrozenLakeEnv":
        marks = env.desc.tobytes().decode("latin-1").replace("F", " ")
        return Grid(int(env.nrow), int(env.ncol), ("left", "down", "right", "up"), marks)
    if kind == "CliffWalkingEnv":
        cells = np.where(env._cliff, "C", " ").ravel()
        cells[[env.start_state_index, -1]] = "S", "G"
        return Grid(int(env.shape[0]), int(env.shape[1]), ("up", "right", "down", "left"), "".join(cells))
    return None
