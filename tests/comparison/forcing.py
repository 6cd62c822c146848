from isn_dask.comparison import closed_form, products, sums


def watch(patch):
    """A list that gets the number of edges in each piece that is visited."""
    widths, add = [], sums.Sums.add

    def counting(self, totals, piece):
        widths.append(len(piece.columns))
        add(self, totals, piece)

    patch.setattr(sums.Sums, "add", counting)
    return widths


def force(patch, panel=64, tile=100):
    """`watch`, with edges so dear that small inputs take the closed form, in several panels."""
    patch.setattr(products, "closed_form", lambda *a: closed_form.closed_form(*a[:-1], 1.0))
    patch.setattr("isn_dask.comparison.panels.PANEL", panel)
    patch.setattr("isn_dask.comparison.panels.TILE", tile)
    return watch(patch)
