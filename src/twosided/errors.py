"""Everything that the package raises on purpose.

A message says where, what and what to do, and quotes no private text.
"""


class TwosidedError(Exception):
    """A failure that the user can act on. The command line prints it without a traceback."""

    exit_code = 2


class InputError(TwosidedError, ValueError):
    """Bad usage or bad input. Nothing was changed."""


class ArgumentError(InputError, TypeError):
    """A function was given an argument that it does not have, or a value of the wrong kind."""


class LockedError(TwosidedError):
    """Private text was needed, and the user's key is missing or does not open it."""


class StoreError(TwosidedError):
    """The workspace cannot be read or written. What was committed before is still there."""


class BusyError(StoreError):
    """Another process is changing the same thing."""


class HaltError(TwosidedError):
    """Asking must stop: the server is down, the key is rejected, or the quota or the request cap is spent."""

    exit_code = 3
