"""Errors whose messages are written for users: each names the file, the cause and the remedy."""

from collections.abc import Callable


class TfpathError(Exception):
    """Base of every error that input, and not a fault in tfpath, has caused."""


class UsageError(TfpathError):
    """The call is wrong, so nothing was run."""


class TableError(UsageError):
    """A table cannot be read, or does not fit the files."""


class BundleError(UsageError):
    """A model bundle is missing, changed or of the wrong kind."""


class OutputError(UsageError):
    """A result cannot be written."""


class SlideError(TfpathError):
    """One slide or feature file cannot be read, or cannot serve a task."""


def validated[T](
    build: Callable[[], T], subject: object, error: type[UsageError] = UsageError
) -> T:
    """Build a pydantic model, and word its complaints for users."""
    from pydantic import ValidationError

    try:
        return build()
    except ValidationError as invalid:
        problems = [
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
            for problem in invalid.errors()
        ]
        raise error(f"{subject}: {'; '.join(problems)}.") from None
