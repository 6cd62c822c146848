"""Zarr stores of networks, tables and scaffolds.

From the bottom up: `folder` (files), `shards` (the large arrays), `manifest` (what a store holds),
`claims` (how it becomes a finished one), then saving, loading, inputs and checks.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
