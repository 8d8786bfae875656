"""Errors that actions and queries raise, other than invalid input. Each message is shown to the user."""

import re

from benchmarks.errors import InputError

DISK_ERROR_PATTERN = re.compile(
    "disk is full|No space left|quota exceeded|File too large|disk I/O error", re.IGNORECASE
)


class NotFound(Exception):
    """The object does not exist, or the actor may not know that it does."""


class Forbidden(Exception):
    """The actor's role does not allow the operation."""


class Conflict(InputError):
    """The request is valid, but the stored state has changed since the client read it."""

    code = "conflict"


class Reassigned(Conflict):
    """The actor has no claim on the solution, or their lease expired and another annotator claimed it."""

    code = "reassigned"


class Stale(Conflict):
    """The request is based on an outdated problem version, grade or ruling."""

    code = "stale"


class Closed(Conflict):
    """The campaign is closed, so it accepts no writes."""

    code = "closed"


class LockTimeout(TimeoutError):
    """A request did not get the write lock in time. It is no DatabaseError, which Django's sessions would hide."""

    def __str__(self) -> str:
        return (
            "Another process is holding the database's write lock, so this was not saved. Everything from before is "
            "safe. Try again; if it persists, ask whoever runs the server to resume or end any suspended command."
        )


def format_storage_error(error: Exception) -> str:
    """Return the user's message for a database or disk `error`. It omits the original, which may name a host."""
    if isinstance(error, LockTimeout):
        return str(error)
    cause = (
        "disk is full or failing" if DISK_ERROR_PATTERN.search(str(error)) else "database or files cannot be reached"
    )
    return f"The server's {cause}, so this was not saved. Everything from before is safe."
