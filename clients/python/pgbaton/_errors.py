class Error(Exception):
    """The base of this package's errors. It is raised itself for a closed or forked Node."""


class StartError(Error):
    """The node could not start, or did not become ready. The message has its reason."""


class GapError(Error):
    """Tuples may be missing after the last one that a stream gave."""


class UnavailableError(Error):
    """The node could not be reached, or could not answer for now."""


class RequestError(Error):
    """The node refused a request with the HTTP `status`. Repeating it will not help."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
