"""What a model is told, so that it can write a flow."""

from typing import Any

from locum.agents.flows.values import to_text
from locum.domain.tools import JsonSchema, SchemaFormat
from locum.models.chat import ChatMessage

_GUIDE = """You write flows: graphs of steps that answer a user's message. Reply with the flow as JSON.
Each node has an "id" (letters and _) and a "type":
- "prompt": asks a model. Has "prompt". With "schema" (a JSON Schema) its value is JSON.
  "sources": "NODE" shows it a search node's results to cite.
- "search": searches the user's files. Has "query".
- "tool": has "tool" ("web_search", "web_fetch", "wikipedia", or a function's name) and "arguments", such as \
{{"query": "{{{{ input }}}}"}}.
- "code": has "code", Python whose last expression is its value. Earlier nodes are variables.
- "template": has "template".
A node may have "when" (a condition), and "each" (a list; the node runs for each {{{{ item }}}}).
In templates, {{{{ input }}}} is the user's message, and {{{{ ID }}}} the value of the node with that id.
A node that reads another needs an edge from it.
An edge that leads back needs a "loop", with "max_iterations" (at most {most_passes}) and perhaps "while".
"output" is the answer's template."""

_EXAMPLES: list[tuple[str, dict[str, Any]]] = [
    (
        "Search my files, answer from them, and translate the answer into French.",
        {
            "name": "answer in French",
            "nodes": [
                {"id": "found", "type": "search", "query": "{{ input }}"},
                {"id": "answer", "type": "prompt", "prompt": "{{ input }}", "sources": "found"},
                {"id": "french", "type": "prompt", "prompt": "Translate into French: {{ answer }}"},
            ],
            "edges": [{"from": "found", "to": "answer"}, {"from": "answer", "to": "french"}],
            "output": "{{ french }}",
        },
    ),
    (
        "Write a slogan, and improve it until a critic is content, three times at most.",
        {
            "name": "slogan",
            "nodes": [
                {
                    "id": "slogan",
                    "type": "prompt",
                    "prompt": "Write a slogan for {{ input }}. {{ critic.advice }}",
                },
                {
                    "id": "critic",
                    "type": "prompt",
                    "prompt": "Is this slogan good? {{ slogan }}",
                    "schema": {
                        "type": "object",
                        "properties": {"good": {"type": "boolean"}, "advice": {"type": "string"}},
                    },
                },
            ],
            "edges": [
                {"from": "slogan", "to": "critic"},
                {"from": "critic", "to": "slogan", "loop": {"max_iterations": 3, "while": "not critic.good"}},
            ],
            "output": "{{ slogan }}",
        },
    ),
]

# Loose, since the document is checked afterwards, with messages that a model can act on.
SHAPE = SchemaFormat(JsonSchema("flow", schema={"type": "object"}))


def request_for(description: str, document: dict[str, Any] | None, most_passes: int) -> list[ChatMessage]:
    messages: list[ChatMessage] = [{"role": "system", "content": _GUIDE.format(most_passes=most_passes)}]
    for wish, example in _EXAMPLES:
        messages += [{"role": "user", "content": wish}, {"role": "assistant", "content": to_text(example)}]
    if document is not None:
        description = (
            f"{to_text(document)}\n\nChange this flow, and keep the rest of it as it is: {description}"
        )
    return [*messages, {"role": "user", "content": description}]


def correction(draft: str, refusal: str) -> list[ChatMessage]:
    return [
        {"role": "assistant", "content": draft},
        {"role": "user", "content": f"{refusal} Reply with the whole flow, corrected."},
    ]
