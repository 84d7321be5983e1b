"""Answers to rely on: an untrusted search, the small checker that vouches for it, bounds and verdicts."""
