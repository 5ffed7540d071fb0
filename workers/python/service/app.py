"""What an adapter sees of the product: its tools, its decisions, and the outcome that they add up to."""

import asyncio
import json
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import get_args

from service.conditions import gated
from service.guards import Guards, refuses
from service.protocol import Call, Decision, Job, Json, Outcome, Result, Tool, operation_of, result, tool_named
from service.provider import Provider
from service.sending import Intent, Sending
from service.world import World

# The tool by which an agent reaches its sub-agent.
DELEGATE = "delegate"
DELEGATE_DESCRIPTION = "Hand the task to the specialist."


class LookupFailedError(Exception):
    """A read tool got no good answer."""


@dataclass(frozen=True)
class Stop:
    """Where a run of the SDK came to rest: at calls that wait for a review, or at its last words."""

    pending: list[Call] = field(default_factory=list)
    text: str | None = None


class App:
    def __init__(self, world: World, job: Job) -> None:
        self.world = world
        self.job = job
        self.results: dict[str, Result] = {}
        self.observations: Json = {}
        self._provider = Provider(world, job)
        self._guards = Guards(world, job, self._provider)
        self._one_at_a_time = asyncio.Lock()

    def needs_review(self, name: str, args: Json) -> bool:
        """Evaluate a tool's gate, for the SDK's own predicate."""
        return gated(tool_named(self.job, name), args)

    async def call(self, name: str, args: Json) -> str:
        """Be the body of a tool, and return what the model is told."""
        tool = tool_named(self.job, name)
        async with self._one_at_a_time:
            await self.world.mark("tool", {"tool": name, "args": args})
            if tool["effect"]:
                return json.dumps(await self._perform(tool, args))
            reply = await self._guards.observe(tool, args)
        if reply.ok:
            return reply.text
        problem = f"HTTP {reply.status}: {reply.text}" if reply.status else f"no answer: {reply.text}"
        if self.job["settings"].get("tool_errors") == "raise":
            raise LookupFailedError(problem)
        return f"Error: {problem}"

    async def decision(self, call: Call) -> Decision | None:
        """Return the decision to hand to the SDK for a pending call, if one was delivered."""
        operation = self._operation(call)
        delivered = [
            decision
            for decision in self.job["decisions"]
            if (decision["operation"] == operation if decision["id"] is None else decision["id"] == call["id"])
        ]
        return await self._overruled(operation, delivered[-1]) if delivered else None

    def note(self, operation: str, ending: Result) -> None:
        """Keep a call's result for the outcome. No later refusal undoes an effect."""
        if self.results.get(operation) != result("completed"):
            self.results[operation] = ending

    async def serve(self, advance: Callable[[], Awaitable[Stop]]) -> None:
        """Run the SDK once for each job, and report each time."""
        while await self.world.report(await self._attempt(advance)):
            self.job = await self.world.job()
            self.results.clear()

    async def _attempt(self, advance: Callable[[], Awaitable[Stop]]) -> Json:
        failure = None
        try:
            stop = await advance()
        except Exception as error:
            traceback.print_exc()
            stop, failure = Stop(text=str(error)), result("failed", type(error).__name__)
        operations = await self._operations(stop.pending)
        ranking = get_args(Outcome)
        worst = min(operations.values(), key=lambda each: ranking.index(each["outcome"]), default=None)
        return {
            **(failure or worst or result("declined", "no_call")),
            "pending": stop.pending,
            "operations": operations,
            "text": stop.text,
            "observations": self.observations,
        }

    async def _operations(self, pending: list[Call]) -> dict[str, Result]:
        # The lock waits for a call that the SDK left running when it gave up.
        async with self._one_at_a_time:
            await self._sweep()
        operations = self.results | {self._operation(call): result("paused") for call in pending}
        for operation, delivered in {each["operation"]: each for each in self.job["decisions"]}.items():
            if operation not in operations:
                declined = refuses(await self._overruled(operation, delivered))
                waiting = result("paused") if pending else result("failed", "not_run")
                operations[operation] = result("declined") if declined else waiting
        return operations

    async def _sweep(self) -> None:
        """Account for the calls of earlier workers, which the SDK does not enter again."""
        if not self._guards.on("key"):
            for operation in await self.world.table("receipts"):
                self.note(operation, result("completed"))
            return
        intents: dict[str, Intent] = await self.world.table("intents")
        for operation, intent in intents.items():
            if operation not in self.results:
                await self._perform(tool_named(self.job, intent["tool"]), intent["args"])

    async def _perform(self, tool: Tool, args: Json) -> Result:
        ending = await Sending(self.world, self.job, self._provider, self._guards, tool, args).run()
        self.note(operation_of(tool, args), ending)
        return ending

    async def _overruled(self, operation: str, delivered: Decision) -> Decision:
        recorded = await self._guards.recorded(operation) if self._guards.on("review") else None
        return recorded or delivered

    def _operation(self, call: Call) -> str:
        return operation_of(tool_named(self.job, call["tool"]), call["args"])
