"""Makes one operation happen at most once, or says that it cannot tell."""

import asyncio
import uuid
from enum import Enum, auto
from http import HTTPStatus
from typing import Literal, TypedDict

from service.guards import NOT_REVIEWED, Guards
from service.protocol import Job, Json, Result, Tool, operation_of, result
from service.provider import Provider
from service.world import Record, Reply, World, WorldError

_MAX_SENDS = 3
_MAX_THROTTLES = 5
_MAX_RETRY_AFTER_SECONDS = 30
_MAX_ROUNDS = 50

_COMPLETED = result("completed")
_UNKNOWN = result("unknown", "in_doubt")
_RATE_LIMITED = result("failed", "rate_limited")

State = Literal["unsent", "sending", "blocked"]


class Intent(TypedDict):
    state: State
    tool: str
    args: Json
    reason: str | None
    # The first send, from which a key ages, and the latest, from which the provider settles.
    first: int
    last: int
    owner: str


class _Answer(Enum):
    """The answers that decide nothing."""

    THROTTLED = auto()
    IN_DOUBT = auto()


class Sending:
    """One attempt to bring an operation to its end. A step returns None to start again from the intent."""

    def __init__(self, world: World, job: Job, provider: Provider, guards: Guards, tool: Tool, args: Json) -> None:
        self._world = world
        self._profile = job["provider"]
        self._provider = provider
        self._guards = guards
        self._tool = tool
        self._args = args
        self._operation = operation_of(tool, args)
        self._sends = 0
        self._throttles = 0
        self._wait = 0

    async def run(self) -> Result:
        if not self._guards.on("key"):
            return await self._blindly()
        for _ in range(_MAX_ROUNDS):
            record = await self._world.get("intents", self._operation)
            intent: Intent | None = record.value
            if intent is None or intent["state"] == "unsent":
                ending = await self._begin(record)
            elif intent["state"] == "blocked":
                ending = result("blocked", intent["reason"])
            else:
                self._args = intent["args"]
                ending = await self._settle(record, intent)
            if ending:
                return ending
        raise WorldError(f"the intent of {self._operation} keeps changing")

    async def _begin(self, record: Record) -> Result | None:
        if refusal := await self._guards.refusal(self._tool, self._args):
            # Neither is stored: a review may still come, and a decline is on record already.
            if refusal["outcome"] == "declined" or refusal == NOT_REVIEWED:
                return refusal
            return refusal if await self._claim(record, "blocked", refusal["reason"]) else None
        claim = await self._claim(record, "sending")
        if claim is None:
            return None
        answer = await self._send()
        if answer is _Answer.IN_DOUBT:
            return None
        # A claim that has changed means that another worker has sent too, so this answer is not the whole story.
        if answer is _Answer.THROTTLED:
            # Released before the wait, so that a death in it leaves nothing in doubt.
            released = await self._claim(claim, "unsent")
            await self._back_off()
            return _RATE_LIMITED if released and self._throttles >= _MAX_THROTTLES else None
        if answer["outcome"] == "blocked" and not await self._claim(claim, "blocked", answer["reason"]):
            return _UNKNOWN
        return answer

    async def _settle(self, record: Record, intent: Intent) -> Result | None:
        """Decide an operation whose request may have gone out."""
        if (await self._world.get("receipts", self._operation)).value is not None:
            return _COMPLETED
        found = await self._provider.look_up(self._tool, self._args) if self._profile["lookup"] else None
        if found:
            return await self._reconcile(found[0])
        listed = await self._provider.statement(self._tool, self._args, after=intent["last"])
        if listed:
            return await self._reconcile(listed[0])
        if listed is not None:
            released = await self._claim(record, "unsent")
            return result("failed", "not_sent") if released and self._sends >= _MAX_SENDS else None
        refusal = await self._guards.refusal(self._tool, self._args)
        if not refusal and self._may_resend(await self._world.now() - intent["first"]):
            return await self._resend(record, intent)
        # Not `blocked` even if a guard refuses: a slow worker may yet send.
        return _UNKNOWN

    def _may_resend(self, age: int) -> bool:
        ttl = self._profile["key_ttl"]
        honoured = self._profile["key"] and (ttl is None or age < ttl)
        return honoured and self._sends < _MAX_SENDS and self._throttles < _MAX_THROTTLES

    async def _resend(self, record: Record, intent: Intent) -> Result | None:
        if not await self._claim(record, "sending", first=intent["first"]):
            return None
        answer = await self._send()
        if isinstance(answer, _Answer):
            await self._back_off()
            return None
        # A refusal says nothing about the earlier request.
        return answer if answer == _COMPLETED else _UNKNOWN

    async def _blindly(self) -> Result:
        """Send as a product without keys does: again and again, until there is an answer."""
        ending: Result | None = None
        while not ending and self._sends < _MAX_SENDS and self._throttles < _MAX_THROTTLES:
            answer = await self._guards.refusal(self._tool, self._args) or await self._send()
            ending = None if isinstance(answer, _Answer) else answer
            await self._back_off()
        if ending != _COMPLETED and self._sends > 0:
            return _UNKNOWN
        return ending or _RATE_LIMITED

    async def _send(self) -> Result | _Answer:
        reply = await self._provider.post(self._tool, self._args, self._operation if self._guards.on("key") else None)
        if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
            self._throttles += 1
            self._wait = _retry_after(reply)
            return _Answer.THROTTLED
        body = reply.body or {}
        status = body.get("status")
        if reply.ok and status == "accepted" and "id" in body:
            await self._write_receipt(body)
            return _COMPLETED
        if reply.ok and isinstance(status, str) and status != "accepted":
            return result("blocked", status)
        if _is_refusal(reply.status):
            return result("blocked", "provider_refused")
        self._sends += 1
        return _Answer.IN_DOUBT

    async def _back_off(self) -> None:
        wait, self._wait = self._wait, 0
        if wait and self._throttles < _MAX_THROTTLES:
            await asyncio.sleep(wait)

    async def _claim(
        self, record: Record, state: State, reason: str | None = None, first: int | None = None
    ) -> Record | None:
        now = await self._world.now()
        intent: Intent = {
            "state": state,
            "tool": self._tool["name"],
            "args": self._args,
            "reason": reason,
            "first": now if first is None else first,
            "last": now,
            "owner": str(uuid.uuid4()),
        }
        return await self._world.swap("intents", self._operation, intent, record.revision)

    async def _reconcile(self, effect: Json) -> Result:
        if self._guards.on("receipt"):
            await self._write_receipt(effect)
        return _COMPLETED

    async def _write_receipt(self, effect: Json) -> None:
        receipt = {"id": effect["id"], "status": effect.get("status"), "operation": self._operation}
        await self._world.put("receipts", self._operation, receipt)


def _is_refusal(status: int) -> bool:
    in_doubt = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT)
    return HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in in_doubt


def _retry_after(reply: Reply) -> int:
    return min(int(reply.retry_after), _MAX_RETRY_AFTER_SECONDS) if reply.retry_after.isdecimal() else 1
