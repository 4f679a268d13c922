"""The flow architecture: walk the flow, wait for the client whenever it must, and answer."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from msgspec import convert, to_builtins

from locum.agents.context import RunContext
from locum.agents.flows.citing import Citations, Voice
from locum.agents.flows.performing import Performer
from locum.agents.flows.scope import Scope
from locum.agents.flows.steering import Steering
from locum.agents.flows.templates import template
from locum.agents.flows.tooling import Request
from locum.agents.flows.values import TemplateFault, to_text
from locum.agents.flows.walk import Walk
from locum.agents.rounds import State
from locum.domain.errors import RunFailed
from locum.domain.trace import Entry

_NOTICE = "[The flow stopped early: its budget of {amount} {limit} is spent.]"


async def walk(state: State, runtime: Runtime[RunContext]) -> Command[str]:
    context = runtime.context
    answers = {request.entry: request.call.function for request in _requests(state)}
    while True:
        steering = await Steering.when_free(context)
        answers = {key: answer for key, answer in answers.items() if key not in steering.undone}
        run, entries = steering.run, await context.trace.entries()
        performer = Performer(context, steering, Citations(entries.values(), run.added), answers)
        given = {**to_builtins(run.question), "inputs": run.inputs, "added": to_builtins(run.added)}
        scope = Scope(steering.plan, given)
        # With no time left nothing begins, but what has finished must still be gathered.
        seconds = steering.seconds_left
        try:
            async with asyncio.timeout(seconds if seconds > 0 else None) as clock:
                is_whole = await Walk(context.trace, entries, steering, performer).region(
                    scope.plan.root, scope
                )
        except TimeoutError:
            if not clock.expired():
                raise
            steering.exhausted, is_whole = "seconds", False
            performer.tools.requests.clear()

        requests = sorted(performer.tools.requests, key=lambda request: (len(request.entry), request.entry))
        if not await steering.record(to_answer=not requests):
            continue
        if requests:
            return Command(goto="client", update={"pending": {"requests": to_builtins(requests)}})
        assert is_whole or steering.exhausted
        await _answer(performer.voice, scope, steering, entries, is_whole=is_whole)
        context.output.end_message()
        return Command(goto=END)


async def client(state: State) -> State:
    """Waits, holding nothing but its checkpoint, until the client has run its functions or given its word."""
    requests = _requests(state)
    outputs: dict[str, str] = interrupt(to_builtins([request.call for request in requests]))["outputs"]
    for request in requests:
        request.call.function.output = outputs[request.call.id]
    return {"pending": {"requests": to_builtins(requests)}}


def _requests(state: State) -> list[Request]:
    return convert(state.get("pending", {}).get("requests", []), list[Request])


async def _answer(
    voice: Voice, scope: Scope, steering: Steering, entries: dict[str, Entry], *, is_whole: bool
) -> None:
    """Says whatever has not been streamed."""
    try:
        text = scope.plan.output.text(scope.names) if is_whole else voice.said or _partial(scope, entries)
    except TemplateFault as fault:
        raise RunFailed(f"The flow's output {fault}.", "invalid_prompt") from None
    if limit := steering.exhausted:
        notice = _NOTICE.format(amount=f"{getattr(steering.run.budget, limit):,.10g}", limit=limit)
        text = f"{text}\n\n{notice}" if text.strip() else notice
    if not text.strip():
        raise RunFailed("The flow's output is empty. Its trace shows what each node gave.")
    await voice.say(text.removeprefix(voice.said), is_last=True)


def _partial(scope: Scope, entries: dict[str, Entry]) -> str:
    """From each node's newest value; failing that, the last thing that any node made."""
    plan, newest = scope.plan, {name: values[-1] for name, values in scope.history.items() if values}
    names = replace(scope, values=newest).names
    # Either may fail for want of a value that the run did not get to.
    with suppress(TemplateFault):
        if plan.document.partial_output is not None:
            return template(plan.document.partial_output).text(names)
    with suppress(TemplateFault):
        has_any = any(name in newest or key in newest for name, key in plan.output.reads)
        if has_any and (text := plan.output.text(names)).strip():
            return text
    made = (entry for entry in entries.values() if entry.output and entry.type != "loop")
    last = max(made, key=lambda entry: entry.revision, default=None)
    return to_text(last and last.output)


def build() -> StateGraph[State, RunContext]:
    graph = StateGraph(State, context_schema=RunContext)
    graph.add_node("walk", walk, destinations=("client", END))
    graph.add_node("client", client)
    graph.add_edge(START, "walk")
    graph.add_edge("client", "walk")
    return graph
