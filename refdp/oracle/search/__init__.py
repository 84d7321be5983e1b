"""Finding answers. Nothing here is trusted: what it finds leaves the oracle only through the checker."""
