"""Compares the database, once all is quiet, with what the clients were told."""

from collections import defaultdict

from tests.chaos.clients import Refused
from tests.chaos.model import WORDS, read_answer

# Each query finds rows that should not exist.
LEFTOVERS = {
    "unfinished run, which locks its thread": "SELECT id FROM runs WHERE ended_at IS NULL",
    "unfinished message": "SELECT id FROM messages WHERE ended_at IS NULL",
    "unfinished step": "SELECT id FROM steps WHERE ended_at IS NULL",
    "orphaned job": "SELECT entrypoint || ' ' || id FROM pgqueuer",
    "orphaned checkpoint": "SELECT thread_id FROM checkpoints UNION SELECT thread_id FROM checkpoint_writes",
    "doubled question": """
        SELECT min(id) FROM messages WHERE role = 'user' GROUP BY content::text HAVING count(*) > 1
    """,
    "doubled answer": "SELECT run_id FROM messages WHERE run_id IS NOT NULL GROUP BY 1 HAVING count(*) > 1",
    "repeated step": "SELECT run_id FROM steps GROUP BY run_id, type HAVING count(*) > 1",
    "step without its message": """
        SELECT id FROM steps WHERE type = 'message_creation'
            AND step_details #>> '{message_creation,message_id}' NOT IN (SELECT id FROM messages)
    """,
}
_MESSAGES = """
    SELECT id, thread_id, run_id, status, coalesce(content #>> '{0,text,value}', '') AS text
    FROM messages ORDER BY seq
"""
_RUNS = """
    SELECT id, status, last_error ->> 'message' AS error, (
        SELECT min(step_details #>> '{tool_calls,0,function,output}') FROM steps WHERE run_id = runs.id
    ) AS output FROM runs
"""


async def violations(db, ledger, clients, logs):
    found = list(ledger.surprises)
    for name, query in LEFTOVERS.items():
        found += [f"{name}: {key}" for (key,) in await db.fetch(query)]
    threads = {key for (key,) in await db.fetch("SELECT id FROM threads")}
    found += [f"lost thread: {key}" for key in ledger.threads - ledger.deleted_threads - threads]
    found += [f"undeleted thread: {key}" for key in ledger.deleted_threads & threads]
    runs = {run["id"]: run for run in await db.fetch(_RUNS)}
    messages = await db.fetch(_MESSAGES)
    found += _broken_promises(ledger, runs, {message["id"]: message["text"] for message in messages})
    found += _wrong_answers(runs, messages)
    for (store, file), word in ledger.files.items():
        if problem := await _index_problem(clients, store, file, word):
            found.append(f"{problem}: {file} in {store}")
    return found + [
        f"traceback in a log:\n{log[log.index('Traceback') - 200 :][:6000]}"
        for log in logs
        if "Traceback" in log
    ]


def _broken_promises(ledger, runs, texts):
    for key, (thread, text) in ledger.messages.items():
        if thread not in ledger.deleted_threads and texts.get(key) != text:
            yield f"lost or changed message: {key}"
    for key, thread in ledger.runs.items():
        if thread in ledger.deleted_threads:
            continue
        if key not in runs:
            yield f"lost run: {key}"
            continue
        promised = ledger.endings.get(key, set()) | ({"cancelled"} if key in ledger.cancelled else set())
        if len(endings := promised | {runs[key]["status"]}) > 1:
            yield f"several endings: {key} {sorted(endings)}"
        if key in ledger.outputs and ledger.outputs[key] != runs[key]["output"]:
            yield f"lost tool output: {key}"


def _wrong_answers(runs, messages):
    questions, answers = {}, defaultdict(list)
    for message in messages:
        if message["run_id"]:
            answers[message["run_id"]].append((message, questions[message["thread_id"]]))
        else:
            questions[message["thread_id"]] = message["text"]
    for key, run in runs.items():
        if run["status"] == "completed" and not answers[key]:
            yield f"lost answer: {key}"
        if run["status"] == "expired" or (run["error"] and "model back end" not in run["error"]):
            yield f"run given up through no fault of the model: {key} {run['error']}"
        for message, question in answers[key]:
            subject, words = read_answer(message["text"]) or (None, 0)
            is_cut = run["status"] == "completed" and (words, message["status"]) != (WORDS, "completed")
            if subject != (run["output"] or question) or is_cut:
                yield f"wrong answer: {key} {message['text']!r}"


async def _index_problem(clients, store, file, word):
    try:
        status = (await clients.read(f"/vector_stores/{store}/files/{file}"))["status"]
        hits = (await clients.read(f"/vector_stores/{store}/search", {"query": word, "max_num_results": 50}))[
            "data"
        ]
    except Refused:
        return "lost file"
    if status != "completed":
        return f"file left {status}"
    copies = sum(word in hit["content"][0]["text"] for hit in hits)
    return None if copies == 1 else f"file indexed {copies} times"
