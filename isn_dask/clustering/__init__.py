"""From a patient network to subtypes, and how far to trust them.

Labels are a Series named `subtype`, indexed by sample in the input's order and numbered from 1,
largest group first.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
