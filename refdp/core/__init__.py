"""The definitions: models, policies, values, the two arithmetics and Bellman's operators."""
