"""Decides whether a call is sent again, and with which headers.

A call keeps its body, its idempotency key and its payment through every attempt, and is signed for at most once. So the
server can tell that the attempts are one call, and charges for it once.
"""

import json
import random
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import httpx

from tollbox._errors import TollboxError
from tollbox._payment import Dollars, Wallet

OnOutput = Callable[[Literal["stdout", "stderr"], str], object]

# The server has started nothing, or will answer a repeat from its ledger.
_ASKS_FOR_RETRY = {"rate_limited", "overloaded", "payment_unavailable", "settlement_pending", "session_busy"}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_LONGEST_PAUSE = 60
# While money may have moved, a call is repeated for this many seconds, however many retries that takes.
_SETTLEMENT_TIME = 120


@dataclass
class Call:
    method: str
    path: str
    body: bytes | None = None
    idempotency_key: str | None = None
    on_output: OnOutput | None = None
    # False if a second run would do more than the first, as a cell's would.
    is_repeatable: bool = True
    # In place of the client's.
    max_price: Dollars | None = None


class Attempts:
    def __init__(self, call: Call, retries: int, wallet: Wallet | None, max_price: Dollars) -> None:
        self._call, self._retries, self._wallet = call, retries, wallet
        self._max_price = max_price if call.max_price is None else call.max_price
        self._made = 0
        self._pending_until: float | None = None
        self.headers = {"Accept": "text/event-stream" if call.on_output else "application/json"}
        if call.method == "POST":
            self.headers["Content-Type"] = "application/json"
            self.headers["Idempotency-Key"] = call.idempotency_key or uuid.uuid4().hex

    def show(self, stream: Literal["stdout", "stderr"], text: str) -> None:
        # Another attempt would show the same output again, so it asks only for the result.
        self.headers["Accept"] = "application/json"
        if self._call.on_output:
            self._call.on_output(stream, text)

    def after_failure(self, failure: httpx.RequestError) -> float:
        """Returns the seconds to wait before the next attempt, or raises."""
        may_retry = self._call.is_repeatable or isinstance(failure, _NEVER_SENT)
        message = f"no answer from {failure.request.url.netloc.decode()}: {str(failure) or type(failure).__name__}"
        return self._pause(self._error(message, "connection", None), may_retry, "", failure)

    def after_refusal(self, response: httpx.Response, body: bytes) -> float:
        """As `after_failure`. `body` is the response's, or that of the `error` event in it."""
        challenge = response.headers.get("Payment-Required")
        if challenge and self._wallet and "Payment-Signature" not in self.headers:
            self.headers["Payment-Signature"] = self._wallet.pay(challenge, self._max_price)
            return 0
        try:
            refusal = json.loads(body)
            message, code = str(refusal["error"]), str(refusal["code"])
        except (ValueError, KeyError, TypeError):
            message, code = f"the server answered {response.status_code}, and not as tollbox does", "bad_answer"
        status = None if response.is_success else response.status_code
        if self._call.is_repeatable:
            may_retry = code in _ASKS_FOR_RETRY or code == "internal" or status in (429, 502, 503, 504)
            may_retry = may_retry and code != "too_many_sessions"
        else:
            may_retry = code in ("rate_limited", "session_busy") and status is not None
        return self._pause(self._error(message, code, status), may_retry, response.headers.get("Retry-After", ""), None)

    def _error(self, message: str, code: str, status: int | None) -> TollboxError:
        return TollboxError(message, code, status, self.headers.get("Idempotency-Key"))

    def _pause(self, error: TollboxError, may_retry: bool, retry_after: str, cause: Exception | None) -> float:
        if error.code == "settlement_pending" and self._retries > 0:
            self._pending_until = self._pending_until or time.monotonic() + _SETTLEMENT_TIME
        if not may_retry or (self._made >= self._retries and time.monotonic() >= (self._pending_until or 0)):
            raise error from cause
        self._made += 1
        backoff = 0.25 * 2.0 ** min(self._made, 5) * random.uniform(0.5, 1)
        return min(max(backoff, int(retry_after) if retry_after.isdecimal() else 0), _LONGEST_PAUSE)
