"""The MODEL argument: a file, a built-in model or a Gymnasium environment."""

import inspect
import json
import os
import warnings
from collections.abc import Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from refdp.core.errors import ModelError, quote
from refdp.display.extras import require

if TYPE_CHECKING:
    from refdp.core.mdp import MDP

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A file, a built-in model (see: refdp models), or gym:ENV_ID.")
]
Gamma = Annotated[
    str | None, typer.Option(metavar="G", help="The discount, such as 0.99 or 9/10, in place of the model's.")
]
Target = Annotated[str | None, typer.Option(metavar="LABEL", help="DRN files: the states that end the run.")]
Reward = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="DRN files: the reward model. Without it, the chance of the target."),
]
EnvArgs = Annotated[
    list[str] | None,
    typer.Option(
        "--env-arg", "-e", metavar="NAME=VALUE", help="For gym:ENV_ID, such as is_slippery=false. Repeatable."
    ),
]


class Source(NamedTuple):
    """A model, and the steps after which its Gymnasium environment would cut an episode short."""

    mdp: "MDP"
    time_limit: int | None = None


def read_model(
    model: str,
    gamma: str | None = None,
    target: str | None = None,
    reward: str | None = None,
    env_args: Sequence[str] | None = None,
) -> "MDP":
    return read_source(model, gamma, target, reward, env_args).mdp


def read_source(
    model: str,
    gamma: str | None = None,
    target: str | None = None,
    reward: str | None = None,
    env_args: Sequence[str] | None = None,
    *,
    spare_gamma: str | None = None,
) -> Source:
    """`spare_gamma` is for a model that has no gamma of its own, if `gamma` is not given."""
    in_gym = model.startswith("gym:")
    in_file = not in_gym and os.path.exists(model) and not os.path.isdir(model)
    if env_args and not in_gym:
        raise ModelError(f"--env-arg goes with gym:ENV_ID, not with {quote(model)}")
    if in_file:
        from refdp.formats import load

        return Source(load(model, gamma=gamma, target=target, reward=reward))
    if not in_gym:
        _require_built_in(model)
    if target is not None or reward is not None:
        raise ModelError(f"--target and --reward go with a DRN file, not with {quote(model)}")
    if in_gym:
        return _from_gym(model.removeprefix("gym:"), spare_gamma if gamma is None else gamma, env_args or ())
    from refdp.examples import named

    return Source(named(model, gamma))


def _require_built_in(model: str) -> None:
    from refdp.examples import NAMES

    if model in NAMES:
        return
    if os.path.isdir(model):
        raise ModelError(f"{model} is a folder, not a model file")
    hint = "See: refdp models"
    if model.rpartition("-v")[2].isdigit():
        hint = f"Did you mean gym:{model}?"
    elif close := get_close_matches(model, NAMES, 1):
        hint = f"Did you mean {close[0]}?"
    raise ModelError(f"there is no file or built-in model named {model!r}. {hint}")


def _from_gym(name: str, gamma: str | None, env_args: Sequence[str]) -> Source:
    require("gym", f"gym:{name}")
    import gymnasium

    from refdp.formats import from_gymnasium

    arguments = _arguments(env_args)
    try:
        with warnings.catch_warnings(action="ignore"):
            env = gymnasium.make(name, **arguments)
    except Exception as error:  # an environment's constructor may raise anything
        cause = str(error).partition(" was raised from the environment creator")[0]
        cause = cause if isinstance(error, gymnasium.error.Error) else f"{type(error).__name__}: {cause}"
        raise ModelError(f"Gymnasium cannot make {quote(name)}: {cause}") from None
    with env:
        parameters = inspect.signature(type(env.unwrapped)).parameters
        for key, value in arguments.items():
            # To Python the text "no" is true, so it would silently give the opposite model.
            if key in parameters and isinstance(parameters[key].default, bool) and value not in (True, False):
                raise ModelError(f"--env-arg {key} must be true or false, not {quote(value)}")
        mdp = from_gymnasium(env, gamma=1 if gamma is None else gamma)
        if gamma is None:
            raise ModelError(
                f"gym:{name} has no gamma of its own: give one, such as --gamma 1 or --gamma 0.99"
            )
        return Source(mdp, env.spec.max_episode_steps if env.spec else None)


def _arguments(env_args: Sequence[str]) -> dict[str, Any]:
    """Each value is JSON if it can be, and text otherwise. Python's True, False and None also work."""
    arguments: dict[str, Any] = {}
    for argument in env_args:
        key, equals, text = (part.strip() for part in argument.partition("="))
        if not (equals and key.isidentifier()):
            raise ModelError(f"--env-arg takes NAME=VALUE, such as is_slippery=false, not {quote(argument)}")
        if key in arguments:
            raise ModelError(f"--env-arg {key} is given twice")
        try:
            arguments[key] = json.loads(_WORDS.get(text.lower(), text))
        except (ValueError, RecursionError):
            if text.startswith(("[", "{", "(")):
                raise ModelError(
                    f'--env-arg {key}: {quote(text)} is not JSON, such as ["SF", "FG"] or [1, 0, 0]'
                ) from None
            arguments[key] = text
    return arguments


_WORDS = {"true": "true", "false": "false", "none": "null"}
