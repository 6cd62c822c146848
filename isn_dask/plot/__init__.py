"""Figures. Each function draws on the matplotlib Axes `ax`, or on a new one, and returns it.

Colours are safe for colour-blind readers, and groups differ in marker or line style too.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
