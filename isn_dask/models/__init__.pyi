from .few_shot import FewShot as FewShot
from .icluster import ICluster as ICluster
from .inf import INF as INF
from .mogcn import MoGCN as MoGCN
from .networks import Networks as Networks
from .rmkl_lpp import RMKLLPP as RMKLLPP
from .sccan import ScCAN as ScCAN
