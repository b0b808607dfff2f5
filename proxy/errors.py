"""The two ways in which Loopfuse says no."""


class SetupError(Exception):
    """Ends a command with its one line and no traceback: what was wrong, where, what to do."""


class Refusal(Exception):
    """Ends a request with an error in the client's own format."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
