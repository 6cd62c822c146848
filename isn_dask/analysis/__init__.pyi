from . import survival as survival
