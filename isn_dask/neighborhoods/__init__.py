"""The default way to subtypes: coordinates, neighbour graphs, and a test against one cloud."""
