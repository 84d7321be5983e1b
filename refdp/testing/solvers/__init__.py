"""Running other people's solvers: in a child process, in their own calling conventions."""
