from . import simulate as simulate
from ._version import __version__ as __version__
from .errors import InputError as InputError
from .errors import IsnError as IsnError
from .errors import ResourceError as ResourceError
from .errors import StoreError as StoreError
from .runtime import cluster as cluster
