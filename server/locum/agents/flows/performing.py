"""What each kind of node does."""

from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from locum.agents.context import RunContext
from locum.agents.flows.citing import Citations, Voice
from locum.agents.flows.prompting import Listener, Prompter
from locum.agents.flows.scope import Scope
from locum.agents.flows.steering import Steering
from locum.agents.flows.templates import filled, template
from locum.agents.flows.tooling import Tools
from locum.agents.flows.values import Names
from locum.domain.errors import NotFound, RunFailed
from locum.domain.flows import CodeNode, Node, PromptNode, SearchNode, Source, TemplateNode, ToolNode
from locum.domain.ids import new_id
from locum.domain.runs import Outcome
from locum.domain.tools import FileSearchOptions, FileSearchTool, SearchResources, ToolResources
from locum.domain.trace import Entry
from locum.store import vector_stores
from locum.store.database import patiently
from locum.tools.file_search import FileSearch

_LOG_CHARACTERS = 2000
_ANY_SIZE = 2**31


class Performer:
    def __init__(
        self, context: RunContext, steering: Steering, citations: Citations, answers: dict[str, Outcome]
    ) -> None:
        self.tools = Tools(context, answers)
        self.voice = Voice(context.output, citations)
        self._context = context
        self._steering = steering
        self._citations = citations
        self._prompter = Prompter(context, steering, citations)

    async def perform(self, node: Node, entry: Entry, scope: Scope, names: Names) -> Entry | None:
        """Returns the entry, ended and stored; or None if it cannot end in this walk."""
        ended: Entry | None
        match node:
            case ToolNode():
                return await self.tools.call(node, entry, names)
            case PromptNode():
                is_answer = scope.parent is None and node is scope.plan.speaker
                ended = await self._prompter.ask(
                    node, entry, names, self._listener(node, scope) if is_answer else None
                )
            case SearchNode():
                ended = await self._search(node, entry, names)
            case CodeNode():
                ended = await self._code(node, entry, scope, names)
            case _:
                assert isinstance(node, TemplateNode)
                ended = entry.ended("completed", output=filled(node.template, names))
        # A template costs nothing to do again, and reaches the disk with the next write that does.
        return ended and await self._context.trace.put(ended, durable=not isinstance(node, TemplateNode))

    def _listener(self, node: PromptNode, scope: Scope) -> Listener:
        """Holds the answer back while any other node may still fail, pause or need the client."""
        others = set(scope.plan.root.members) - {node.id}
        held: list[str] = []
        is_live = False

        async def hear(text: str) -> None:
            nonlocal is_live
            held.append(text)
            if not is_live:
                may_speak = others <= scope.finished and not self._steering.is_interrupted
                if not (may_speak and await self._steering.record(to_answer=True)):
                    return
                is_live, mark = True, new_id("")
                held.insert(0, scope.plan.output.text({**scope.names, node.id: mark}).partition(mark)[0])
            text, held[:] = "".join(held), []
            await self.voice.say(text)

        return hear

    async def _search(self, node: SearchNode, entry: Entry, names: Names) -> Entry:
        context, claim = self._context, self._context.claim
        entry.input = {"query": template(node.query).text(names)}
        await context.trace.put(entry, durable=False)
        options = next(
            (t.file_search for t in claim.run.tools if isinstance(t, FileSearchTool)), FileSearchOptions()
        )
        tools = [FileSearchTool(replace(options, max_num_results=node.max_results))]
        claim = replace(claim, run=replace(claim.run, tools=tools))
        if node.vector_store_ids:
            await self._require_stores(node.vector_store_ids)
            claim.resources = ToolResources(file_search=SearchResources(node.vector_store_ids))
            search = FileSearch(context.facilities.library, claim, [])
        else:
            search = await FileSearch.open(context.facilities.db, context.facilities.library, claim)
        hits = await search.find([entry.input["query"]], _ANY_SIZE)
        sources = [Source(hit.text, hit.filename, file_id=hit.file_id) for hit in hits]
        self._citations.label(sources)
        found = [msgspec.to_builtins(s) | {"score": hit.score} for s, hit in zip(sources, hits, strict=True)]
        return entry.ended("completed", output=found)

    async def _require_stores(self, ids: list[str]) -> None:
        """A search passes over a store that does not exist, which would hide a mistyped id."""
        db, project = self._context.facilities.db, self._context.claim.project
        try:
            for store_id in ids:
                await patiently(partial(vector_stores.table.get, db, project, store_id))
        except NotFound as error:
            raise RunFailed(str(error), "invalid_prompt") from None

    async def _code(self, node: CodeNode, entry: Entry, scope: Scope, names: Names) -> Entry:
        context, plan, mentioned = self._context, scope.plan, node.names
        nodes = [each for each in plan.nodes if each in mentioned and plan.can_read(node.id, each)]
        variables: dict[str, Any] = {
            **{name: value for name, value in names.items() if name in mentioned and name not in plan.nodes},
            **{each: names.get(each) for each in nodes},
        }
        if "history" in mentioned:
            variables["history"] = {each: [*scope.history[each]] for each in nodes}
        entry.input = {"variables": variables}
        await context.trace.put(entry, durable=False)
        result = await context.facilities.interpreter.evaluate(context.claim.project, node.code, variables)
        if result.failed:
            raise RunFailed(result.logs[-_LOG_CHARACTERS:].strip(), "invalid_prompt")
        return entry.ended("completed", output=result.value)
