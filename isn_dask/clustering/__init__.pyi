from .quality import ari as ari
from .quality import nmi as nmi
from .quality import silhouette as silhouette
from .spectrum import cluster_counts as cluster_counts
from .spectrum import spectral as spectral
