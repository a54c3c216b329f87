# Written by scripts/generate-clients. Do not edit.
"""A method for each route."""

import os
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any
from urllib.parse import urlencode

import httpx
from typing_extensions import Self, Unpack

from tollbox import types
from tollbox._attempts import Attempts, Call, OnOutput
from tollbox._local import LocalServer
from tollbox._payment import Dollars, Wallet, dollars
from tollbox._sync_session import Session
from tollbox._sync_transport import Transport
from tollbox._wire import encode, parse, segment, unwrap

_RESULTS: dict[str, type[types.Outcome | types.TestReport]] = {
    "verify": types.Verification,
    "test": types.TestReport,
    "project": types.ProjectReport,
}


class Client:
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
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        url = (url or os.environ.get("TOLLBOX_SERVER") or "127.0.0.1:8402").strip()
        self.url = url if "://" in url else f"http://{url}"
        api_key = (os.environ.get("TOLLBOX_API_KEY", "") if api_key is None else api_key).strip()
        http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=httpx.Timeout(timeout, connect=10, pool=None),
            transport=transport,
            # A proxy cannot reach this machine's loopback.
            mounts={"all://127.0.0.1": None, "all://localhost": None},
        )
        payer = None if wallet is None else Wallet(wallet)
        self._transport = Transport(http, lambda call: Attempts(call, max_retries, payer, max_price))
        self._server: LocalServer | None = None

    @classmethod
    def local(cls, **settings: object) -> Self:
        """Starts a server for this client alone. `settings` are those of `tollbox serve`, as in `slots=8`."""
        server = LocalServer(settings)
        client = cls(server.url, api_key="local")
        client._server, client._transport.on_failure = server, server.check
        return client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.http.close()
        if self._server:
            self._server.stop()

    def execute(
        self,
        *,
        on_output: OnOutput | None = None,
        idempotency_key: str | None = None,
        **job: Unpack[types.ExecuteRequest],
    ) -> types.Outcome:
        """Runs a program. `on_output` is given each piece of its output as it comes."""
        return parse(types.Outcome, self._post("api/code/execute", job, idempotency_key, on_output))

    def multi(
        self,
        *,
        on_output: OnOutput | None = None,
        idempotency_key: str | None = None,
        **job: Unpack[types.MultiRequest],
    ) -> types.Outcome:
        """Runs a program of several files."""
        return parse(types.Outcome, self._post("api/multi", job, idempotency_key, on_output))

    def verify(self, *, idempotency_key: str | None = None, **job: Unpack[types.VerifyRequest]) -> types.Verification:
        """Runs tests against code."""
        return parse(types.Verification, self._post("verify", job, idempotency_key))

    def test(self, *, idempotency_key: str | None = None, **job: Unpack[types.TestRequest]) -> types.TestReport:
        """Checks code against cases, or against a stored problem."""
        return parse(types.TestReport, self._post("api/test", job, idempotency_key))

    def check(self, *, idempotency_key: str | None = None, **job: Unpack[types.CheckRequest]) -> types.Outcome:
        """Compiles or parses code, and runs nothing."""
        return parse(types.Outcome, self._post("api/check", job, idempotency_key))

    def project(
        self, *, idempotency_key: str | None = None, **job: Unpack[types.ProjectRequest]
    ) -> types.ProjectReport:
        """Runs a project's own tests."""
        return parse(types.ProjectReport, self._post("api/project", job, idempotency_key))

    def batch(
        self, jobs: Iterable[types.Job], *, idempotency_key: str | None = None
    ) -> list[types.Outcome | types.TestReport]:
        """Runs up to 1,000 jobs in one call. Each result is what the method of its job's `type` would return."""
        jobs = list(jobs)
        results = (self._post("api/batch", {"jobs": jobs}, idempotency_key))["results"] if jobs else []
        models = [_RESULTS.get(job["type"].strip().lower(), types.Outcome) for job in jobs]
        return [parse(model, unwrap(result)) for model, result in zip(models, results, strict=True)]

    def store_problem(self, **problem: Unpack[types.ProblemRequest]) -> types.StoredProblem:
        """Stores tests once, for `test(problem=id)`."""
        return parse(types.StoredProblem, self._post("api/problems", problem))

    def problems(self) -> list[types.Problem]:
        return [parse(types.Problem, it) for it in (self._get("api/problems"))["problems"]]

    def problem(self, id: str) -> types.Problem:
        return parse(types.Problem, self._get(f"api/problems/{segment(id)}"))

    def share_problem(self, id: str, submitters: Iterable[str]) -> types.Problem:
        """`submitters` are the ids of other keys, or `*` for anyone who knows the problem's id."""
        call = Call("PATCH", f"api/problems/{segment(id)}", encode({"submitters": list(submitters)}))
        return parse(types.Problem, self._transport.data(call))

    def delete_problem(self, id: str) -> None:
        self._transport.data(Call("DELETE", f"api/problems/{segment(id)}"))

    def session(self, *, idempotency_key: str | None = None, **fields: Unpack[types.SessionRequest]) -> Session:
        """Opens a sandbox that keeps its files and variables."""
        return self.attach(parse(types.SessionTime, self._post("api/sessions", fields, idempotency_key)).id)

    def attach(self, id: str) -> Session:
        """A session that is open already."""
        return Session(self._transport, id)

    def sessions(self) -> list[types.SessionInfo]:
        return [parse(types.SessionInfo, it) for it in (self._get("api/sessions"))["sessions"]]

    def snapshots(self) -> list[types.Snapshot]:
        return parse(types.SnapshotList, self._get("api/snapshots")).snapshots

    def delete_snapshot(self, id: str) -> None:
        self._transport.data(Call("DELETE", f"api/snapshots/{segment(id)}"))

    def languages(self) -> types.Languages:
        """What can be run, and the server's limits."""
        return parse(types.Languages, self._get("api/languages"))

    def environments(self) -> list[types.Environment]:
        return parse(types.EnvironmentList, self._get("api/environments")).environments

    def credits(self) -> types.Credit:
        """The API key's balance."""
        return parse(types.Credit, self._get("api/credits"))

    def buy_credits(self, amount: Dollars, *, idempotency_key: str | None = None) -> types.Credit:
        """Funds the API key from the wallet. `amount` takes the place of `max_price`."""
        call = Call("POST", "api/credits", encode({"amount": dollars(amount)}), idempotency_key, max_price=amount)
        return parse(types.Credit, self._transport.data(call))

    def usage(self, first_day: date | str = "", last_day: date | str = "") -> types.Usage:
        """The API key's calls and their cost, by day in UTC."""
        return parse(types.Usage, self._get(f"api/usage?{urlencode({'from': first_day, 'to': last_day})}"))

    def _get(self, path: str) -> Any:
        return self._transport.data(Call("GET", path))

    def _post(
        self,
        path: str,
        fields: Mapping[str, Any],
        idempotency_key: str | None = None,
        on_output: OnOutput | None = None,
    ) -> Any:
        return self._transport.data(Call("POST", path, encode(fields), idempotency_key, on_output))
