"""Hypothesis profiles: `quick` is seeded and is the default; `--hypothesis-profile=deep` searches widely."""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("deep", settings.get_profile("quick"), max_examples=2500, derandomize=False)
settings.load_profile("quick")
