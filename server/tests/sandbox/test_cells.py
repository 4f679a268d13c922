"""A kernel behaves like a notebook."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.sandbox.environment import host_font
from locum.sandbox.logs import HEAD_CHARACTERS, TAIL_CHARACTERS, Logs
from tests.sandbox.helpers import printed, run

CELLS = [
    ("x = 20", ""),
    ("print('a'); x + 1", "a\n21\n"),
    ("x;", ""),
    ("None", ""),
    ("", ""),
    ("'größe 大'", "'größe 大'\n"),
    ("import sys; print(1); print(2, file=sys.stderr); print(3, end='')", "1\n2\n3"),
    ("%matplotlib inline\n!echo from a shell", "from a shell\n"),
    ("%pip install x\nx", "[Nothing can be installed here. Use the packages that you have.]\n20\n"),
    ("'''\n!text'''", "'\\n!text'\n"),
    ("display(1, 'b')", "1\n'b'\n"),
    ("import os; os.getcwd()", "'/mnt/data'\n"),
    ("os.write(1, b'\\xff\\x00');", "\ufffd\x00"),
    ("sys.stdout.close()", ""),
    ("exit()", ""),
    ("pid = os.fork()\nif pid: os.waitpid(pid, 0)", ""),
    (
        "def f(n): return n * x\nimport multiprocessing as m\nwith m.Pool(2) as p: print(p.map(f, [1]))",
        "[20]\n",
    ),
    ("m.cpu_count()", "4\n"),
    ("import asyncio; asyncio.run(asyncio.sleep(0, x))", "20\n"),
]


async def test_cells_print_what_a_notebook_would(kernel):
    assert [(code, await printed(kernel, code)) for code, _ in CELLS] == CELLS


async def test_a_traceback_has_only_the_codes_own_frames(kernel):
    await printed(kernel, "def half(n):\n    return n / 0")
    logs = Logs()
    assert (await kernel.run("kept = 1\nhalf(2)", logs)).failed
    assert [line.strip() for line in logs.text.splitlines() if "~" not in line] == [
        "Traceback (most recent call last):",
        'File "<cell 2>", line 2, in <module>',
        "half(2)",
        'File "<cell 1>", line 2, in half',
        "return n / 0",
        "ZeroDivisionError: division by zero",
    ]
    assert (await printed(kernel, "1 +")).startswith('  File "<cell 3>", line 1\n')
    assert (await printed(kernel, "input('name? ')")).endswith("EOFError: EOF when reading a line\n")
    assert await printed(kernel, "kept") == "1\n"


async def test_logs_arrive_while_the_code_runs(kernel):
    pieces = asyncio.Queue()
    code = "import os, time\nprint('early')\nwhile not os.path.exists('go'): time.sleep(0.01)\nprint('late')"
    running = asyncio.create_task(kernel.run(code, Logs(pieces.put_nowait)))
    assert await pieces.get() == "early\n"
    await kernel.data.link({"go": "/dev/null"})
    await running
    assert await pieces.get() == "late\n"


async def test_a_spreadsheet_becomes_figures(interpreter, project):
    claim = await project.claim()
    cell = await run(
        interpreter,
        claim,
        """
        import pandas as pd, matplotlib.pyplot as plt, scipy
        pd.DataFrame({"sales": [3, 4]}).to_excel("sales.xlsx")
        sales = pd.read_excel("/mnt/data/sales.xlsx")["sales"]
        sales.plot(title="shown")
        plt.show()
        plt.figure()
        plt.plot([1])
        plt.close()
        sales.plot.bar(title="left open")
        plt.figure()
        int(sales.sum())
        """,
    )
    assert (cell.logs, list(cell.files)) == ("7\n", ["/mnt/data/sales.xlsx"])
    pictures = [await project.download(image) for image in cell.images]
    assert [picture[:4] for picture in pictures] == [b"\x89PNG"] * 2
    assert pictures[0] != pictures[1]
    assert (await project.file(cell.images[0])).purpose == "assistants_output"
    assert (await run(interpreter, claim, "1")).images == []
    broken = await run(interpreter, claim, r"plt.title(r'$\nonsense$');")
    assert (broken.failed, broken.images) == (True, [])
    code = """
        plt.switch_backend("Agg")
        plt.plot([1, 2]); plt.show(); plt.close()
        plt.pie([1, 2]); plt.show()
        plt.tight_layout()
        plt.savefig("late.png")
        plt.plot([3]); plt.close(); plt.savefig("closed.png")
        [bool(plt.imread(name).std()) for name in ("late.png", "closed.png")]
    """
    scripted = await run(interpreter, claim, code)
    assert (scripted.logs, len(scripted.images)) == ("[True, False]\n", 2)


@pytest.mark.skipif(not host_font(), reason="needs the package fonts-wqy-microhei")
async def test_charts_can_have_chinese_japanese_and_korean(kernel):
    code = """
        import matplotlib.pyplot as plt
        plt.rcParams["font.sans-serif"] = ["SimHei"]
        plt.figtext(0, 0, "销售 うりあげ 판매")
        plt.savefig("chart.pdf")
    """
    assert await printed(kernel, code) == ""


@pytest.mark.parametrize(
    ("code", "value", "logs"),
    [
        ("print('hi')\n{'sum': sum(numbers), 'nan': float('nan')}", {"sum": 3, "nan": None}, "hi\n"),
        ("import numpy\nnumpy.array(numbers) * 2", [2, 4], ""),
        ("object()", None, "TypeError: The last expression's value must be JSON, and object is not.\n"),
    ],
)
async def test_evaluating_gives_the_last_value_as_json(interpreter, project, code, value, logs):
    result = await interpreter.evaluate(project.id, code, {"numbers": [1, 2]})
    assert (result.value, result.failed) == (value, value is None)
    assert result.logs.endswith(logs)


@given(st.lists(st.tuples(st.text(max_size=5), st.integers(0, 3000)), max_size=6), st.integers(500, 9000))
def test_logs_keep_their_start_and_end_however_they_arrive(parts, size):
    text, pieces = "".join(part * times for part, times in parts), []
    logs, data = Logs(pieces.append), text.encode()
    for start in range(0, len(data), size):
        logs.feed(data[start : start + size])
    logs.end()
    assert "".join(pieces) == logs.text
    if len(text) <= HEAD_CHARACTERS + TAIL_CHARACTERS:
        assert logs.text == text
    else:
        assert logs.text.startswith(text[:HEAD_CHARACTERS])
        assert logs.text.endswith(f"left out here.]\n{text[-TAIL_CHARACTERS:]}")
