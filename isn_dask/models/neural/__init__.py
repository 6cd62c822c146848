"""The neural networks: NumPy arrays in and out. This is the only code that imports PyTorch."""
