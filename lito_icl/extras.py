"""Optional dependencies: one place that says how to install them."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    """Raise an ImportError that names the install command unless all `modules` are installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ImportError(
            f"This needs {' and '.join(missing)}, which the '{extra}' extra brings. "
            f'In a clone of lito-icl, run: pip install ".[{extra}]"'
        )
