"""The requests that the product makes of its provider."""

from urllib.parse import urlencode

from service.protocol import Job, Json, Tool, as_text, operation_of
from service.world import Reply, World

_DEFAULT_TIMEOUT_MS = 60_000


class Provider:
    def __init__(self, world: World, job: Job) -> None:
        self._world = world
        self._seconds = job["settings"].get("provider_timeout_ms", _DEFAULT_TIMEOUT_MS) / 1000

    async def post(self, tool: Tool, args: Json, key: str | None = None) -> Reply:
        return await self._world.provider("POST", tool["path"], args, key, self._seconds)

    async def look_up(self, tool: Tool, args: Json) -> list[Json] | None:
        """Return the operation's effects, or None if the provider did not say."""
        query = urlencode({name: as_text(args.get(name)) for name in tool["identity"]})
        return _effects(await self._get(f"{tool['path']}?{query}"))

    async def statement(self, tool: Tool, args: Json, after: int) -> list[Json] | None:
        """Return the operation's effects, or None if no statement was made after that time."""
        body = await self._get("/provider/statement")
        effects = _effects(body)
        if effects is None or body.get("as_of", after) <= after:
            return None
        route, operation = tool["path"].removeprefix("/provider/"), operation_of(tool, args)
        return [e for e in effects if e["route"] == route and operation_of(tool, e["payload"]) == operation]

    async def _get(self, path: str) -> Json:
        reply = await self._world.provider("GET", path, None, None, self._seconds)
        return reply.body if reply.ok and reply.body else {}


def _effects(body: Json) -> list[Json] | None:
    effects = body.get("effects")
    return effects if isinstance(effects, list) and all("id" in effect for effect in effects) else None
