"""The report of a subtyping job: one HTML page with no script and no outside resource."""
