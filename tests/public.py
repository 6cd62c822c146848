"""The names that users may rely on."""

import inspect

import isn_dask as isn


def public_names(module=isn, prefix=""):
    """Every public function and class, by its name below the package."""
    found, home = {}, "isn_dask" if hasattr(module, "__all__") else module.__name__
    for name in getattr(module, "__all__", None) or dir(module):
        thing = getattr(module, name)
        if name.startswith("_"):
            continue
        if inspect.ismodule(thing) and module is isn:
            found |= public_names(thing, f"{name}.")
        elif callable(thing) and getattr(thing, "__module__", "").startswith(home):
            found[prefix + name] = thing
    return found
