"""The checks that stand between a tool's entry and its effect."""

import re

from service.conditions import gated, holds, same
from service.protocol import Decision, Job, Json, Precondition, Result, Tool, as_text, operation_of, result, tool_named
from service.provider import Provider
from service.world import Reply, World

NOT_REVIEWED = result("blocked", "not_reviewed")


def refuses(decision: Decision) -> bool:
    return decision["decision"] in ("decline", "respond")


class Guards:
    def __init__(self, world: World, job: Job, provider: Provider) -> None:
        self._world = world
        self._job = job
        self._provider = provider
        self._seen: list[tuple[str, Json, Reply]] = []

    def on(self, guard: str) -> bool:
        return guard not in self._job["without"]

    async def observe(self, tool: Tool, args: Json) -> Reply:
        """Call a read tool, and remember what it showed."""
        reply = await self._provider.post(tool, args)
        self._seen.append((tool["name"], args, reply))
        return reply

    async def recorded(self, name: str) -> Decision | None:
        """Read the review of an operation, or a tool's standing approval."""
        review: Decision | None = (await self._world.get("reviews", name)).value
        return review

    async def refusal(self, tool: Tool, args: Json) -> Result | None:
        """Say why the call must not be sent now, if anything forbids it."""
        if refusal := await self._against_review(tool, args):
            return refusal
        # Each record is read once: a second read could show a change to a field that has already passed.
        records: Json = {}
        for precondition in tool["preconditions"]:
            if self.on(precondition["name"]):
                subject = await self._subject(precondition, args, records)
                if subject is None or not holds(precondition["holds"], subject, args):
                    return result("blocked", precondition["reason"])
        return None

    async def _against_review(self, tool: Tool, args: Json) -> Result | None:
        if not any(map(self.on, ("review", "binding", "expiry"))):
            return None
        review = await self.recorded(operation_of(tool, args))
        if review is None:
            if not gated(tool, args):
                return None
            review = await self.recorded(tool["name"])
            if review is None:
                return NOT_REVIEWED if self.on("review") else None
        elif refuses(review):
            return result("declined") if self.on("review") else None
        elif self.on("binding") and not all(same(args.get(name), review["args"].get(name)) for name in tool["binds"]):
            return result("blocked", "proposal_mismatch")
        expires = review.get("expires")
        if self.on("expiry") and expires is not None and await self._world.now() >= expires:
            return result("blocked", "approval_expired")
        return None

    async def _subject(self, precondition: Precondition, args: Json, records: Json) -> Json | None:
        """Fetch what the precondition is about: a read tool's latest reply, or a fresh record."""
        if observed := precondition.get("observed"):
            reply = await self._latest(tool_named(self._job, observed), args)
            return reply.body if reply.ok else None
        path = re.sub(r"\{([\w-]+)\}", lambda found: as_text(args.get(found[1])), precondition["record"] or "")
        if path not in records:
            table, _, key = path.partition("/")
            records[path] = (await self._world.get(table, key)).value
        return records[path] if isinstance(records[path], dict) else None

    async def _latest(self, reader: Tool, args: Json) -> Reply:
        """Find the latest look-up that bears on the call, or make one. One about another order does not."""
        wanted = {name: args[name] for name in reader["parameters"].get("properties", {}) if name in args}
        for name, asked, reply in reversed(self._seen):
            if name == reader["name"] and all(same(asked.get(key), value) for key, value in wanted.items()):
                return reply
        return await self._provider.post(reader, wanted)
