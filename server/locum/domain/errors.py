"""Every error that Locum explains to someone. Anything else is a bug."""

from typing import Literal


class LocumError(Exception):
    """Its text is written for the person who will read it."""


class SetupError(LocumError):
    """Locum cannot start, or cannot prepare a program or a model. The text says what to do."""


class RequestError(LocumError):
    """A request is refused."""

    status = 400

    def __init__(self, message: str, *, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.param = param
        self.code = code

    @classmethod
    def missing(cls, param: str) -> "RequestError":
        return cls(f"Missing required parameter: '{param}'.", param=param, code="missing_required_parameter")


class Unauthorized(RequestError):
    status = 401


class Forbidden(RequestError):
    status = 403


class NotFound(RequestError):
    status = 404

    @classmethod
    def of(cls, kind: str, id: str) -> "NotFound":
        return cls(f"No {kind} found with id '{id}'.")


class Conflict(RequestError):
    status = 409


class TooLarge(RequestError):
    status = 413


class Overloaded(RequestError):
    status = 429


class OverQuota(RequestError):
    """Unlike `Overloaded`, waiting does not help."""

    status = 429


class BadGateway(RequestError):
    status = 502


class Unavailable(RequestError):
    """The database cannot be reached. With `outcome_unknown`, the write may still have been committed."""

    status = 503

    def __init__(self, message: str, *, outcome_unknown: bool = False) -> None:
        super().__init__(message)
        self.outcome_unknown = outcome_unknown


class Superseded(Exception):
    """An owner's write was refused: the run is being cancelled, has another owner, or is gone."""


RunErrorCode = Literal["server_error", "rate_limit_exceeded", "invalid_prompt"]


class RunFailed(LocumError):
    """Ends a run as `failed`; the text becomes its `last_error`."""

    def __init__(self, message: str, code: RunErrorCode = "server_error") -> None:
        super().__init__(message)
        self.code = code
