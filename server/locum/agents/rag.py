"""The rag architecture: always one search, then one answer with citations."""

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from msgspec import to_builtins

from locum.agents import searching, transcript
from locum.agents.answering import answer
from locum.agents.consult import Brief, aside
from locum.agents.context import RunContext
from locum.agents.rounds import Call, Round, State, passages_of, rounds_of
from locum.domain.ids import new_id

_CONTEXT_MESSAGES = 5
_MESSAGE_CHARACTERS = 600
_REWRITE_TOKENS = 200
_REWRITE = (
    "{conversation}\n\nRewrite the user's last message as one question that can be understood without the "
    "conversation: replace words like it, he or that with what they stand for. Keep its language. "
    "Reply with the question alone."
)


async def rewrite(state: State, runtime: Runtime[RunContext]) -> State:
    """A follow-up such as "and when?" finds nothing as it stands."""
    latest = await transcript.latest(runtime.context, _CONTEXT_MESSAGES)
    if len(latest) < 2:
        return {"query": ""}
    conversation = "\n".join(f"{role}: {text[:_MESSAGE_CHARACTERS]}" for role, text in latest)
    return {
        "query": await aside(runtime.context, _REWRITE.format(conversation=conversation), _REWRITE_TOKENS)
    }


async def retrieve(state: State, runtime: Runtime[RunContext]) -> State:
    context = runtime.context
    call = Call(new_id("call_"), "file_search", "{}", "search")
    # The user's own words go too, in case the rewrite went astray.
    await searching.search(context, [], [(call, [state["query"], await transcript.question(context)])])
    return {"rounds": [to_builtins(Round("", [call]))]}


async def respond(state: State, runtime: Runtime[RunContext]) -> None:
    await answer(runtime.context, Brief(passages=passages_of(rounds_of(state))))


def add_nodes(graph: StateGraph[State, RunContext]) -> None:
    graph.add_sequence([("rewrite", rewrite), ("retrieve", retrieve), ("respond", respond)])


def build() -> StateGraph[State, RunContext]:
    graph = StateGraph(State, context_schema=RunContext)
    add_nodes(graph)
    graph.add_edge(START, "rewrite")
    return graph
