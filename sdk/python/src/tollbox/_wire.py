"""Between Python's values and the API's bytes."""

import base64
import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import ValidationError

from tollbox._errors import TollboxError
from tollbox._model import Model
from tollbox.types import _VERBATIM

M = TypeVar("M", bound=Model)


def encode(fields: Mapping[str, Any]) -> bytes:
    return json.dumps(_with_api_names(fields), default=_plain, separators=(",", ":")).encode()


def decode(body: bytes) -> Any:
    """The answer's `data`, or all of an answer that has none."""
    try:
        # Python refuses to read an integer of thousands of digits, which a function may well return.
        return unwrap(json.loads(body, parse_int=lambda digits: int(digits if len(digits) < 640 else Decimal(digits))))
    except ValueError as error:
        raise TollboxError(f"the server does not answer as tollbox does: {body[:200]!r}", "bad_answer") from error


def unwrap(answer: Any) -> Any:
    return answer.get("data", answer) if isinstance(answer, dict) else answer


def parse(model: type[M], data: Any) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise TollboxError(f"the server does not answer as tollbox does: {error}", "bad_answer") from error


def segment(text: str) -> str:
    """One segment of a URL's path, whatever the text. A bare `..` would lead to another route."""
    return quote(text if text.strip(".") else f"./{text}", safe="")


class EventReader:
    """Splits server-sent events on bytes, since a program's output may hold what Python takes for a line's end."""

    def __init__(self) -> None:
        self._unread = bytearray()

    def feed(self, chunk: bytes) -> Iterator[tuple[str, bytes]]:
        start = max(len(self._unread) - 1, 0)
        self._unread += chunk
        while (end := self._unread.find(b"\n\n", start)) >= 0:
            event, start = bytes(self._unread[:end]), 0
            del self._unread[: end + 2]
            if event.startswith(b"event: "):
                name, _, data = event.removeprefix(b"event: ").partition(b"\ndata: ")
                yield name.decode(), data


def _with_api_names(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_with_api_names(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    renamed = {_camel(name): item for name, item in value.items()}
    if isinstance(files := renamed.get("files"), Mapping):
        renamed["files"] = [_file(str(name), content) for name, content in files.items()]
    if isinstance(archive := renamed.get("archive"), bytes | bytearray):
        renamed["archive"] = base64.b64encode(archive).decode()
    return {name: item if name in _VERBATIM else _with_api_names(item) for name, item in renamed.items()}


def _camel(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)


def _file(name: str, content: str | bytes) -> dict[str, str]:
    if isinstance(content, str):
        return {"name": name, "content": content}
    return {"name": name, "content": base64.b64encode(content).decode(), "encoding": "base64"}


def _plain(value: Any) -> Any:
    """Data sets give numpy's arrays and numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")
