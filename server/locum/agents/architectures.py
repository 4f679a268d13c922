from langgraph.graph.state import CompiledStateGraph

from locum.agents import assistant, chatbot, rag
from locum.agents.context import RunContext
from locum.agents.flows import graph as flow
from locum.agents.rounds import State
from locum.domain.errors import RunFailed
from locum.domain.runs import Run
from locum.domain.tools import NamedFileSearch

_GRAPHS = {
    "assistant": assistant.build().compile(),
    "rag": rag.build().compile(),
    "chatbot": chatbot.build().compile(),
    "flow": flow.build().compile(),
}


def graph_for(run: Run) -> CompiledStateGraph[State, RunContext]:
    name = (run.locum and run.locum.architecture) or "assistant"
    choice = run.tool_choice
    is_met = choice in ("auto", "none") or (name == "rag" and choice in ("required", NamedFileSearch()))
    if name != "assistant" and not is_met:
        raise RunFailed(
            f"tool_choice cannot be met: the {name} architecture does not call that tool.", "invalid_prompt"
        )
    return _GRAPHS[name]
