"""InputError, and the collection and formatting of error and warning messages."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Self

MAX_ERRORS = 20
MAX_EXAMPLES = 3


class InputError(Exception):
    """Invalid input that a user can correct. The message names the file, the row and the cause."""

    def __init__(self, message: str) -> None:
        # The message may quote a lone surrogate, which an HTTP response cannot encode.
        super().__init__(message.encode(errors="backslashreplace").decode())


class ErrorContext:
    """A context manager that prefixes `location` to the message of any InputError raised in its block.

    It is a class because it runs for every row of a file, and `contextmanager` is several times slower.
    """

    def __init__(self, location: str) -> None:
        self._location = location

    def __enter__(self) -> None:
        pass

    def __exit__(self, exception_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            raise InputError(f"{self._location}: {error}") from None


class ErrorCollector:
    """Collects up to MAX_ERRORS errors in one input, so that a user can correct them together."""

    def __init__(self) -> None:
        self.messages: list[str] = []
        self._location = ""

    def capture(self, location: str) -> Self:
        """Return a context manager that records an InputError under `location`, and suppresses it."""
        self._location = location
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, exception_type: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, InputError):
            return False
        self.add(self._location, error)
        return True

    def add(self, location: str, error: InputError) -> None:
        self.messages.append(f"{location}: {error}")
        if len(self.messages) == MAX_ERRORS:
            self.messages.append(f"Validation stopped after {MAX_ERRORS} errors.")
            self.raise_any()

    def raise_any(self) -> None:
        """Raise one InputError with a line for each recorded error, if there are any."""
        if self.messages:
            raise InputError("\n".join(self.messages))


def quote_value(value: object) -> str:
    """Return `value` in quotes for a message, truncated to 60 characters."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_list(names: Sequence[str], limit: int = 5) -> str:
    """Join the first `limit` of `names` with commas, followed by the count of the omitted ones."""
    remainder = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + remainder


class WarningCollector:
    """Groups repeated warnings by message, with a count and at most MAX_EXAMPLES examples for each."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = defaultdict(list)

    def add(self, message: str, example: str) -> None:
        self._counts[message] += 1
        examples = self._examples[message]
        if len(examples) < MAX_EXAMPLES and example not in examples:
            examples.append(example)

    def format_messages(self) -> list[str]:
        return [self._format_warning(message, count) for message, count in self._counts.items()]

    def _format_warning(self, message: str, count: int) -> str:
        examples = "; ".join(self._examples[message]).removesuffix(".")
        suffix = "; …" if count > MAX_EXAMPLES == len(self._examples[message]) else "."
        return f"{message}{f' ({count:,})' if count > 1 else ''}: {examples}{suffix}"
