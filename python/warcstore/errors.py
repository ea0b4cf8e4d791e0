"""Exceptions and warnings. Their messages are those of the command line."""


class Error(Exception):
    """Something failed."""


class InvalidArgument(Error, ValueError):
    """A time, field, filter or other argument is not valid."""


class WrongType(InvalidArgument, TypeError):
    """An argument, or the value of a field of your own, is of a type that cannot be used."""


class OutOfRange(InvalidArgument, OverflowError):
    """A number is negative or too large."""


class Unencodable(InvalidArgument, UnicodeEncodeError):
    """A text has a lone surrogate, as one does that was read from bytes which are not UTF-8."""


class NoSuchField(InvalidArgument, AttributeError):
    """A capture has no field of this name."""


class MissingModule(Error, ImportError):
    """A call needs one of the package's extras."""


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
