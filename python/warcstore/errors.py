"""Exceptions and warnings. Their messages are those of the command line."""


class Error(Exception):
    """Something failed."""


class InvalidArgument(Error, ValueError):
    """A time, field, filter or other argument is not valid."""


class NotFound(Error, FileNotFoundError):
    """A path or location names nothing."""


class AlreadyExists(Error, FileExistsError):
    """An output exists already."""


class Damaged(Error):
    """A record or an index line cannot be read."""


class Locked(Error):
    """Another process is writing to the store."""


class ArchiveWarning(UserWarning):
    """A body or a request is missing, or a body is cut short or not what its type says."""


class DamageWarning(ArchiveWarning):
    """Damaged input was passed over, or made a field None."""
