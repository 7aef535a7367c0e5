"""Expected failures. Each says what went wrong and what to do about it."""


class TracerError(Exception):
    """A failure that the command line prints without a traceback."""

    exit_code = 125

    def __init__(self, problem: str, remedy: str | None = None) -> None:
        super().__init__(problem)
        self.problem = problem
        self.remedy = remedy


class UsageError(TracerError):
    """The options make no sense together."""

    exit_code = 2


class SessionError(TracerError):
    """A session file cannot be read or written."""


class LedgerError(TracerError):
    """A recorder's ledger cannot be read."""


class DebuggerError(TracerError):
    """cuda-gdb crashed, hung or refused a command."""


class ProgramNotRunnableError(TracerError):
    exit_code = 126


class ProgramNotFoundError(TracerError):
    exit_code = 127


def describe(error: BaseException) -> str:
    """For a note in a report, when work goes on after a failure of any kind."""
    if isinstance(error, TracerError):
        return error.problem
    if isinstance(error, KeyboardInterrupt):
        return "interrupted by Ctrl-C"
    return error.strerror if isinstance(error, OSError) and error.strerror else repr(error)
