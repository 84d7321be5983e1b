"""The models that solvers are tried on, and the list of checks that groups them."""
