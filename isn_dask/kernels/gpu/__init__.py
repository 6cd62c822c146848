"""The CuPy kernels and their launches. Import this only where there is a GPU to use."""
