"""The optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from phasegate.contract import exit_codes
from phasegate.contract.exceptions import PhasegateError


class MissingExtra(PhasegateError, ImportError):
    """A feature whose extra is not installed."""

    exit_code = exit_codes.EXIT_BLOCKER_MISSING_ENV


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Around the imports of an extra: if they fail, say how to install it."""
    try:
        yield
    except ImportError as error:
        from importlib.metadata import requires

        # Its packages are named, and not the extra, since pip must be told where phasegate itself came from.
        listed = (line.partition(";") for line in requires("phasegate") or ())
        packages = " ".join(f'"{package.strip()}"' for package, _, marker in listed if extra in marker)
        message = f"This needs phasegate's `{extra}` extra ({error})."
        raise MissingExtra(message, f"Install its packages: pip install {packages}") from error
