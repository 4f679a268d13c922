"""What `locum serve` prints once it is ready."""

SNIPPET = """\
import warnings
from openai import OpenAI

warnings.simplefilter("ignore", DeprecationWarning)  # the SDK calls this API deprecated
client = OpenAI(base_url={url}, api_key={key})
assistant = client.beta.assistants.create(model={model}, instructions="Be brief.")
thread = client.beta.threads.create(messages=[{{"role": "user", "content": "Why is the sky blue?"}}])
with client.beta.threads.runs.stream(thread_id=thread.id, assistant_id=assistant.id) as stream:
    for text in stream.text_deltas:
        print(text, end="", flush=True)

print("\\nThread:", thread.id)
"""

STRONGER_MODEL = """\
This is a small starter model. To attach a stronger one, start any OpenAI-compatible
server (Ollama, vLLM, llama.cpp, LM Studio) and give Locum its address:

  LOCUM_MODEL_URL=http://127.0.0.1:11434/v1 locum serve
"""


def banner(host: str, port: int, key: str | None, model: str | None, *, is_starter: bool, prefix: str) -> str:
    """A `key` of None is the operator's own, which stays out of the logs."""
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    root = f"http://[{address}]:{port}{prefix}" if ":" in address else f"http://{address}:{port}{prefix}"
    url = f"{root}/v1"
    snippet = SNIPPET.format(
        url=f'"{url}"',
        key=f'"{key}"' if key else 'os.environ["LOCUM_API_KEY"]',
        model=f'"{model or "gpt-4o"}"',
    )
    return "\n".join(
        [
            "\nLocum is ready.\n",
            f"  Base URL  {url}",
            f"  Console   {root}/console{f'#key={key}' if key else ''}",
            f"  API key   {key or 'the value of LOCUM_API_KEY'}",
            f"  Model     {model or 'none yet; see the warning above'}\n",
            *([STRONGER_MODEL] if is_starter else []),
            "Paste this into a Python that has the openai package:\n",
            snippet if key else f"import os\n{snippet}",
        ]
    )
