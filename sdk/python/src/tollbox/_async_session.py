"""A sandbox that keeps its files and variables between calls."""

from typing import Any

from typing_extensions import Self, Unpack

from tollbox._async_transport import AsyncTransport
from tollbox._attempts import Call, OnOutput
from tollbox._errors import TollboxError
from tollbox._wire import decode, encode, parse, segment
from tollbox.types import Cell, CellOptions, CommandOptions, FileInfo, Outcome, SessionInfo, SessionTime


class AsyncSession:
    """Leaving a `with` block deletes it. A cell or a command whose answer is lost is never run again."""

    def __init__(self, transport: AsyncTransport, id: str) -> None:
        self.id = id
        self._transport = transport
        self._path = f"api/sessions/{segment(id)}"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.delete()

    async def run(self, code: str, *, on_output: OnOutput | None = None, **options: Unpack[CellOptions]) -> Cell:
        """Runs a cell, as a notebook does; in Python by default."""
        return parse(Cell, await self._once("run", {"code": code, **options}, on_output))

    async def exec(
        self, command: str, *, on_output: OnOutput | None = None, **options: Unpack[CommandOptions]
    ) -> Outcome:
        """Runs a line of Bash."""
        return parse(Outcome, await self._once("exec", {"command": command, **options}, on_output))

    async def start(self, command: str, **options: Unpack[CommandOptions]) -> int:
        """Starts a line of Bash in the background, and returns its process id."""
        return int((await self._once("exec", {"command": command, "background": True, **options}))["pid"])

    async def read(self, path: str) -> bytes:
        headers, content = await self._transport.send(Call("GET", self._file(path)))
        if "Content-Disposition" not in headers:
            raise TollboxError(f"{path} is a folder", "invalid_request")
        return content

    async def write(self, path: str, content: str | bytes) -> FileInfo:
        body = content.encode() if isinstance(content, str) else content
        return parse(FileInfo, await self._transport.data(Call("PUT", self._file(path), body)))

    async def listdir(self, path: str = ".") -> list[FileInfo]:
        headers, listing = await self._transport.send(Call("GET", self._file(path)))
        if "Content-Disposition" in headers:
            raise TollboxError(f"{path} is not a folder", "invalid_request")
        return [parse(FileInfo, entry) for entry in decode(listing)["entries"]]

    async def remove(self, path: str) -> None:
        """Deletes a file or a folder."""
        await self._transport.data(Call("DELETE", self._file(path)))

    async def snapshot(self) -> str:
        """Stores its files, and returns an id from which new sessions can start."""
        return str((await self._once("snapshot", {}))["id"])

    async def extend(self, seconds: float, *, idempotency_key: str | None = None) -> SessionTime:
        return parse(SessionTime, await self._post("extend", {"ttlSeconds": seconds}, idempotency_key))

    async def pause(self, *, keep_memory: bool = True) -> SessionInfo:
        return parse(SessionInfo, await self._post("pause", {"keepMemory": keep_memory}, None))

    async def resume(self, seconds: float | None = None, *, idempotency_key: str | None = None) -> SessionTime:
        return parse(SessionTime, await self._post("resume", {"ttlSeconds": seconds}, idempotency_key))

    async def info(self) -> SessionInfo:
        return parse(SessionInfo, await self._transport.data(Call("GET", self._path)))

    async def delete(self) -> None:
        """Ends it, unless it has ended already."""
        try:
            await self._transport.data(Call("DELETE", self._path))
        except TollboxError as error:
            if error.code not in ("session_not_found", "session_ended", "session_lost"):
                raise

    def _file(self, path: str) -> str:
        return f"{self._path}/files/{segment(path)}"

    async def _post(self, action: str, fields: dict[str, Any], idempotency_key: str | None) -> Any:
        return await self._transport.data(Call("POST", f"{self._path}/{action}", encode(fields), idempotency_key))

    async def _once(self, action: str, fields: dict[str, Any], on_output: OnOutput | None = None) -> Any:
        call = Call("POST", f"{self._path}/{action}", encode(fields), on_output=on_output, is_repeatable=False)
        return await self._transport.data(call)
