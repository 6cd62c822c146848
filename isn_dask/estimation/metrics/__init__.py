"""The association measures, and how each becomes weights.

`measures` lists the built-in ones. `pairs`, `pooling` and `custom` give a measure on the edges
between some nodes, with and without each sample. `leave_one_out` and `reference` turn any of those
into a `Metric`, which is all that the rest of the engine knows. `factored` holds the direct
formulas, and `choice` picks among them all.
"""
