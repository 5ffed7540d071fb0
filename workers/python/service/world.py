"""The client for everything outside the worker except the model."""

import os
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

from service.protocol import Job, Json

_TRIES = 5
# Longer than any worker's time limit: the controller holds requests on purpose.
_WAIT_SECONDS = 3600


class WorldError(Exception):
    """The records, the clock or the controller gave no usable answer."""


class Record(NamedTuple):
    value: Any
    revision: int


@dataclass(frozen=True)
class Reply:
    """A provider's answer. `status` is 0 if there was none, and `body` is None if it cannot be read."""

    status: int
    text: str
    body: Json | None = None
    retry_after: str = ""

    @property
    def ok(self) -> bool:
        return HTTPStatus.OK <= self.status < HTTPStatus.MULTIPLE_CHOICES


class World:
    def __init__(self) -> None:
        self._http = httpx.AsyncClient(
            base_url=os.environ["KILLPOINT_URL"],
            headers={"authorization": f"Bearer {os.environ['KILLPOINT_TOKEN']}"},
            timeout=_WAIT_SECONDS,
            # One connection for each request, so that a dropped one fails nothing else.
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=False,
            # The world is plain HTTP on loopback; loading certificates would only cost time.
            verify=False,
        )

    async def job(self) -> Job:
        job: Job = (await self._request("GET", "/job")).json()
        return job

    async def now(self) -> int:
        return int((await self._request("GET", "/clock")).json()["now"])

    async def mark(self, name: str, body: Json) -> None:
        await self._request("POST", f"/marks/{name}", body)

    async def report(self, outcome: Json) -> bool:
        """Post the outcome, and return whether to wait for another job."""
        return bool((await self._request("POST", "/outcome", outcome)).json()["wait"])

    async def abort(self, message: str) -> None:
        await self._request("POST", "/abort", {"message": message})

    async def get(self, table: str, key: str) -> Record:
        record = (await self._request("GET", _path(table, key))).json()
        return Record(record["value"], record["revision"])

    async def table(self, table: str) -> dict[str, Any]:
        records = (await self._request("GET", f"/records/{table}")).json()["records"]
        return {key: record["value"] for key, record in sorted(records.items())}

    async def put(self, table: str, key: str, value: object) -> None:
        await self._request("PUT", _path(table, key), value)

    async def swap(self, table: str, key: str, value: object, revision: int) -> Record | None:
        """Compare and set; None if another writer won. The value must be unique to this writer."""
        record = (await self._request("PUT", f"{_path(table, key)}?revision={revision}", value)).json()
        # A write that is repeated after a lost reply conflicts with itself, so the status does not tell.
        return Record(value, record["revision"]) if record["value"] == value else None

    async def provider(self, method: str, path: str, body: Json | None, key: str | None, seconds: float) -> Reply:
        """Make one request. Only the caller can know whether it is safe to repeat."""
        headers = {"idempotency-key": quote(key, safe=":")} if key else {}
        try:
            reply = await self._http.request(method, path, json=body, headers=headers, timeout=seconds)
        except httpx.RequestError as error:
            return Reply(0, type(error).__name__)
        return Reply(reply.status_code, reply.text, _object(reply), reply.headers.get("retry-after", ""))

    async def _request(self, method: str, path: str, body: object = None) -> httpx.Response:
        problem = ""
        for _ in range(_TRIES):
            try:
                reply = await self._http.request(method, path, json=body)
            except httpx.RequestError as error:
                problem = repr(error)
                continue
            if reply.is_success or reply.status_code == HTTPStatus.CONFLICT:
                return reply
            problem = f"{reply.status_code} {reply.text}"
            if not reply.is_server_error:
                break
        raise WorldError(f"{method} {path}: {problem}")


def _path(table: str, key: str) -> str:
    return f"/records/{table}/{quote(key, safe=':')}"


def _object(reply: httpx.Response) -> Json | None:
    try:
        body = reply.json()
    except ValueError:
        return None
    return body if isinstance(body, dict) else None
