# Written by scripts/generate-clients. Do not edit.
"""Sends a call until it has an answer."""

from collections.abc import Callable
from time import sleep
from typing import Any

import httpx

from tollbox._attempts import Attempts, Call
from tollbox._wire import EventReader, decode


class Transport:
    def __init__(self, http: httpx.Client, attempts_of: Callable[[Call], Attempts]) -> None:
        self.http = http
        self._attempts_of = attempts_of
        self.on_failure: Callable[[], None] = lambda: None

    def data(self, call: Call) -> Any:
        _, body = self.send(call)
        return decode(body)

    def send(self, call: Call) -> tuple[httpx.Headers, bytes]:
        attempts = self._attempts_of(call)
        while True:
            try:
                with self.http.stream(call.method, call.path, content=call.body, headers=attempts.headers) as it:
                    is_result, body = _read(it, attempts)
            except httpx.RequestError as failure:
                self.on_failure()
                pause = attempts.after_failure(failure)
            else:
                if is_result:
                    return it.headers, body
                pause = attempts.after_refusal(it, body)
            sleep(pause)


def _read(response: httpx.Response, attempts: Attempts) -> tuple[bool, bytes]:
    """Whether the call succeeded, and its answer."""
    if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
        return response.is_success, response.read()
    events, last = EventReader(), None
    for chunk in response.iter_bytes():
        for name, data in events.feed(chunk):
            if name in ("stdout", "stderr"):
                attempts.show("stdout" if name == "stdout" else "stderr", decode(data)["text"])
            elif name in ("result", "error"):
                last = name == "result", data
    if last is None:
        raise httpx.RemoteProtocolError("the stream ended before its result", request=response.request)
    return last
