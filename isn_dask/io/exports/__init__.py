"""Networks in the forms that other tools take: files, and objects of other libraries."""

from isn_dask.io.exports.objects import to_anndata, to_networkx, to_sparse
from isn_dask.io.exports.writing import export

__all__ = ["export", "to_anndata", "to_networkx", "to_sparse"]
