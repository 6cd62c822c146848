"""How far apart patients are, from their networks or their values."""
