"""Errors whose messages are written for users: each names the file, the cause and the remedy."""


class TfpathError(Exception):
    """Base of every error that input, and not a fault in tfpath, has caused."""


class UsageError(TfpathError):
    """The call is wrong, so nothing was run."""


class TableError(UsageError):
    """A table cannot be read, or does not fit the files."""


class BundleError(UsageError):
    """A model bundle is missing, changed or of the wrong kind."""


class SlideError(TfpathError):
    """One slide or feature file cannot be read, or cannot serve a task."""
