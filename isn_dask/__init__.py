"""Individual-specific networks and patient network fusion.

Names are imported on first use, so that importing the package costs nothing. `__init__.pyi` lists
them.
"""

import lazy_loader

from isn_dask._version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
