class TollboxError(Exception):
    """A call that gave no result. What the submitted code does, a crash included, is never an error.

    `code` is the API's, or one of the client's own: `connection`, `bad_answer`, `payment_refused` and `local_server`.
    If the call may have been charged, repeating it with this `idempotency_key` gets its result at no further charge.
    """

    def __init__(self, message: str, code: str, status: int | None = None, idempotency_key: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.status = status
        self.idempotency_key = idempotency_key

    def __reduce__(self) -> tuple[object, ...]:
        # A pool of processes sends errors back by pickle, which would otherwise pass only the message.
        return type(self), (self.message, self.code, self.status, self.idempotency_key)
