"""A method for each route."""

import os
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any
from urllib.parse import urlencode

import httpx
from typing_extensions import Self, Unpack

from tollbox import types
from tollbox._async_session import AsyncSession
from tollbox._async_transport import AsyncTransport
from tollbox._attempts import Attempts, Call, OnOutput
from tollbox._local import LocalServer
from tollbox._payment import Dollars, Wallet, dollars
from tollbox._wire import encode, parse, segment, unwrap

_RESULTS: dict[str, type[types.Outcome | types.TestReport]] = {
    "verify": types.Verification,
    "test": types.TestReport,
    "project": types.ProjectReport,
}


class AsyncClient:
    """Calls a tollbox server. It retries what is safe to retry, and no retry is charged for a second time.

    `url` and `api_key` default to TOLLBOX_SERVER and TOLLBOX_API_KEY. With a `wallet`, which is a private key or an
    account of eth_account's, it pays over x402 when it is asked to, at most `max_price` dollars for one call.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        wallet: Any = None,
        max_price: Dollars = "1.00",
        max_retries: int = 5,
        timeout: float | None = 1800,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        url = (url or os.environ.get("TOLLBOX_SERVER") or "127.0.0.1:8402").strip()
        self.url = url if "://" in url else f"http://{url}"
        api_key = (os.environ.get("TOLLBOX_API_KEY", "") if api_key is None else api_key).strip()
        http = httpx.AsyncClient(
            base_url=self.url,
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=httpx.Timeout(timeout, connect=10, pool=None),
            transport=transport,
            # A proxy cannot reach this machine's loopback.
            mounts={"all://127.0.0.1": None, "all://localhost": None},
        )
        payer = None if wallet is None else Wallet(wallet)
        self._transport = AsyncTransport(http, lambda call: Attempts(call, max_retries, payer, max_price))
        self._server: LocalServer | None = None

    @classmethod
    def local(cls, **settings: object) -> Self:
        """Starts a server for this client alone. `settings` are those of `tollbox serve`, as in `slots=8`."""
        server = LocalServer(settings)
        client = cls(server.url, api_key="local")
        client._server, client._transport.on_failure = server, server.check
        return client

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._transport.http.aclose()
        if self._server:
            self._server.stop()

    async def execute(
        self,
        *,
        on_output: OnOutput | None = None,
        idempotency_key: str | None = None,
        **job: Unpack[types.ExecuteRequest],
    ) -> types.Outcome:
        """Runs a program. `on_output` is given each piece of its output as it comes."""
        return parse(types.Outcome, await self._post("api/code/execute", job, idempotency_key, on_output))

    async def multi(
        self,
        *,
        on_output: OnOutput | None = None,
        idempotency_key: str | None = None,
        **job: Unpack[types.MultiRequest],
    ) -> types.Outcome:
        """Runs a program of several files."""
        return parse(types.Outcome, await self._post("api/multi", job, idempotency_key, on_output))

    async def verify(
        self, *, idempotency_key: str | None = None, **job: Unpack[types.VerifyRequest]
    ) -> types.Verification:
        """Runs tests against code."""
        return parse(types.Verification, await self._post("verify", job, idempotency_key))

    async def test(self, *, idempotency_key: str | None = None, **job: Unpack[types.TestRequest]) -> types.TestReport:
        """Checks code against cases, or against a stored problem."""
        return parse(types.TestReport, await self._post("api/test", job, idempotency_key))

    async def check(self, *, idempotency_key: str | None = None, **job: Unpack[types.CheckRequest]) -> types.Outcome:
        """Compiles or parses code, and runs nothing."""
        return parse(types.Outcome, await self._post("api/check", job, idempotency_key))

    async def project(
        self, *, idempotency_key: str | None = None, **job: Unpack[types.ProjectRequest]
    ) -> types.ProjectReport:
        """Runs a project's own tests."""
        return parse(types.ProjectReport, await self._post("api/project", job, idempotency_key))

    async def batch(
        self, jobs: Iterable[types.Job], *, idempotency_key: str | None = None
    ) -> list[types.Outcome | types.TestReport]:
        """Runs up to 1,000 jobs in one call. Each result is what the method of its job's `type` would return."""
        jobs = list(jobs)
        results = (await self._post("api/batch", {"jobs": jobs}, idempotency_key))["results"] if jobs else []
        models = [_RESULTS.get(job["type"].strip().lower(), types.Outcome) for job in jobs]
        return [parse(model, unwrap(result)) for model, result in zip(models, results, strict=True)]

    async def store_problem(self, **problem: Unpack[types.ProblemRequest]) -> types.StoredProblem:
        """Stores tests once, for `test(problem=id)`."""
        return parse(types.StoredProblem, await self._post("api/problems", problem))

    async def problems(self) -> list[types.Problem]:
        return [parse(types.Problem, it) for it in (await self._get("api/problems"))["problems"]]

    async def problem(self, id: str) -> types.Problem:
        return parse(types.Problem, await self._get(f"api/problems/{segment(id)}"))

    async def share_problem(self, id: str, submitters: Iterable[str]) -> types.Problem:
        """`submitters` are the ids of other keys, or `*` for anyone who knows the problem's id."""
        call = Call("PATCH", f"api/problems/{segment(id)}", encode({"submitters": list(submitters)}))
        return parse(types.Problem, await self._transport.data(call))

    async def delete_problem(self, id: str) -> None:
        await self._transport.data(Call("DELETE", f"api/problems/{segment(id)}"))

    async def session(
        self, *, idempotency_key: str | None = None, **fields: Unpack[types.SessionRequest]
    ) -> AsyncSession:
        """Opens a sandbox that keeps its files and variables."""
        return self.attach(parse(types.SessionTime, await self._post("api/sessions", fields, idempotency_key)).id)

    def attach(self, id: str) -> AsyncSession:
        """A session that is open already."""
        return AsyncSession(self._transport, id)

    async def sessions(self) -> list[types.SessionInfo]:
        return [parse(types.SessionInfo, it) for it in (await self._get("api/sessions"))["sessions"]]

    async def snapshots(self) -> list[types.Snapshot]:
        return parse(types.SnapshotList, await self._get("api/snapshots")).snapshots

    async def delete_snapshot(self, id: str) -> None:
        await self._transport.data(Call("DELETE", f"api/snapshots/{segment(id)}"))

    async def languages(self) -> types.Languages:
        """What can be run, and the server's limits."""
        return parse(types.Languages, await self._get("api/languages"))

    async def environments(self) -> list[types.Environment]:
        return parse(types.EnvironmentList, await self._get("api/environments")).environments

    async def credits(self) -> types.Credit:
        """The API key's balance."""
        return parse(types.Credit, await self._get("api/credits"))

    async def buy_credits(self, amount: Dollars, *, idempotency_key: str | None = None) -> types.Credit:
        """Funds the API key from the wallet. `amount` takes the place of `max_price`."""
        call = Call("POST", "api/credits", encode({"amount": dollars(amount)}), idempotency_key, max_price=amount)
        return parse(types.Credit, await self._transport.data(call))

    async def usage(self, first_day: date | str = "", last_day: date | str = "") -> types.Usage:
        """The API key's calls and their cost, by day in UTC."""
        return parse(types.Usage, await self._get(f"api/usage?{urlencode({'from': first_day, 'to': last_day})}"))

    async def _get(self, path: str) -> Any:
        return await self._transport.data(Call("GET", path))

    async def _post(
        self,
        path: str,
        fields: Mapping[str, Any],
        idempotency_key: str | None = None,
        on_output: OnOutput | None = None,
    ) -> Any:
        return await self._transport.data(Call("POST", path, encode(fields), idempotency_key, on_output))
