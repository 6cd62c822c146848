"""From distances to affinities, and from several affinities to one patient network.

Every fusion method takes a list of square matrices, or a dict of them by view name, joins them by
id, and returns one labelled matrix in the first view's order, with its settings in `attrs`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
