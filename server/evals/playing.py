"""Plays a case as an Assistants client would."""

import json
from dataclasses import dataclass

import jsonschema
from openai import AsyncOpenAI
from openai.types.beta.threads import RequiredActionFunctionToolCall, Run

from evals.cases import Case, Suite, Turn

_MAX_TOKENS = 400
_POLL_MILLISECONDS = 100


@dataclass
class Result:
    kind: str
    question: str
    # Empty if the case went right.
    fault: str = ""
    calls: int = 0
    invalid_calls: int = 0


class Player:
    def __init__(self, client: AsyncOpenAI, suite: Suite, assistant_id: str) -> None:
        self._threads = client.beta.threads
        self._assistant_id = assistant_id
        self._schemas = {function["name"]: function["parameters"] for function in suite.functions}

    async def play(self, case: Case) -> Result:
        result = Result(case.kind, " / ".join(turn.user for turn in case.turns))
        thread = await self._threads.create()
        for turn in case.turns:
            result.fault = await self._turn(thread.id, turn, result)
            if result.fault:
                break
        return result

    async def _turn(self, thread_id: str, turn: Turn, result: Result) -> str:
        runs = self._threads.runs
        run = await runs.create_and_poll(
            thread_id=thread_id,
            assistant_id=self._assistant_id,
            additional_messages=[{"role": "user", "content": turn.user}],
            temperature=0,
            max_completion_tokens=_MAX_TOKENS,
            poll_interval_ms=_POLL_MILLISECONDS,
        )
        missing = [*turn.calls]
        while run.required_action:
            calls, outputs = run.required_action.submit_tool_outputs.tool_calls, {}
            self._record(calls, result)
            for call in calls:
                name, arguments = call.function.name, call.function.arguments
                expected = next((wanted for wanted in missing if wanted.matches(name, arguments)), None)
                if expected is None:
                    return f"called {name}({arguments})"
                missing.remove(expected)
                outputs[call.id] = expected.output
            if not missing and turn.answer is None:
                return ""
            run = await runs.submit_tool_outputs_and_poll(
                run_id=run.id,
                thread_id=thread_id,
                tool_outputs=[{"tool_call_id": key, "output": text} for key, text in outputs.items()],
                poll_interval_ms=_POLL_MILLISECONDS,
            )
        if run.status != "completed":
            return f"ended {run.status}: {run.last_error.message if run.last_error else 'out of tokens'}"
        text = await self._answer(run)
        if missing:
            return f"did not call {missing[0].name}, and said {text!r}"
        return "" if turn.accepts(text) else f"said {text!r}"

    def _record(self, calls: list[RequiredActionFunctionToolCall], result: Result) -> None:
        for call in calls:
            name, arguments = call.function.name, call.function.arguments
            result.calls += 1
            try:
                jsonschema.validate(json.loads(arguments), self._schemas[name])
            except (ValueError, KeyError, jsonschema.ValidationError):
                result.invalid_calls += 1

    async def _answer(self, run: Run) -> str:
        page = await self._threads.messages.list(run.thread_id, run_id=run.id, limit=1)
        return "".join(part.text.value for part in page.data[0].content if part.type == "text")
