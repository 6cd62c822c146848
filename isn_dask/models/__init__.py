"""Learned and latent models of several views, as scikit-learn estimators.

`ICluster`, `RMKLLPP` and `ScCAN` find clusters; `INF`, `MoGCN` and `FewShot` learn classes.
`Networks` turns values into edge weights inside a pipeline.
`MoGCN`, `ScCAN` and `FewShot` need the [deep] extra, and import PyTorch when they are fitted.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
