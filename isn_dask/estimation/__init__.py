"""From measurements to lazy networks: edges, measures and methods. No file formats."""
