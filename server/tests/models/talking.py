"""Short ways to call a model as the graphs do."""

import json

from locum.domain.tools import Function, JsonSchema, SchemaFormat
from locum.models.chat import ChatRequest

CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["city"],
}
WEATHER = Function(name="weather", description="The forecast.", parameters=CITY)
CLOCK = Function(name="clock")
TOOLS = [WEATHER, CLOCK]
PLACE = SchemaFormat(JsonSchema("place", schema=CITY, strict=True))
OSLO, ROME = ("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})


def user(content):
    return {"role": "user", "content": content}


CALL_ID = "call_0123456789abcdefghijklmn"
AFTER_A_CALL = [
    user("Weather in Oslo?"),
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [
            {
                "id": CALL_ID,
                "type": "function",
                "function": {"name": "weather", "arguments": '{"city":"Oslo"}'},
            }
        ],
    },
    {"role": "tool", "tool_call_id": CALL_ID, "content": "Sleet"},
]


class Talk:
    def __init__(self, catalog, name, project=1):
        self.project = project
        self.catalog = catalog
        self.name = name
        self.pieces = []

    async def __call__(self, messages=None, **request):
        self.pieces = []
        model = await self.catalog.resolve(self.name, self.project)
        reply = await model.complete(
            ChatRequest(messages=messages or [user("Hi")], **request), self.project, self._hear
        )
        assert reply.text == "".join(self.pieces)
        return reply

    async def _hear(self, pieces):
        self.pieces += pieces


def made(reply):
    return [(call.name, json.loads(call.arguments)) for call in reply.calls]
