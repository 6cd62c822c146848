from .affinities import affinity as affinity
from .affinities import anf_affinity as anf_affinity
from .affinities import gaussian_affinity as gaussian_affinity
from .affinities import nemo_affinity as nemo_affinity
from .affinities import skf_affinity as skf_affinity
from .cohort import shared_samples as shared_samples
from .diffusion import snf as snf
