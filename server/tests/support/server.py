"""A real `locum serve` process."""

import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx2
import openai

KEY = "sk-test-key"
COMMAND = (sys.executable, "-m", "locum")


def environment(**settings):
    """This process's environment, with the given LOCUM_* settings in place of its own."""
    kept = {n: v for n, v in os.environ.items() if not n.startswith("LOCUM_") or n == "LOCUM_CACHE_DIR"}
    return kept | {
        f"LOCUM_{name.upper()}": str(value) for name, value in settings.items() if value is not None
    }


class Server:
    def __init__(self, *arguments, command=COMMAND, cwd=None, port=0, **settings):
        self.settings = {"api_key": KEY, "log_format": "text", "log_details": True, **settings}
        self.process = subprocess.Popen(
            [*command, "serve", "--port", str(port), *arguments],
            env=environment(**self.settings),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.output = ""
        self._has_ended = False
        self._printed = threading.Condition()
        self._clients = []
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                with self._printed:
                    self.output += line
                    self._printed.notify_all()
        with self._printed:
            self._has_ended = True
            self._printed.notify_all()

    def wait_for_output(self, pattern, timeout=100):
        with self._printed:
            self._printed.wait_for(lambda: re.search(pattern, self.output) or self._has_ended, timeout)
            found = re.search(pattern, self.output)
        assert found, f"{pattern!r} was not printed:\n{self.output}"
        return found

    def wait_until_ready(self):
        self.wait_for_output(r'print\("\\nThread')
        self.url = self.wait_for_output(r"Base URL +(\S+)")[1]
        self.key = self.settings["api_key"] or self.wait_for_output(r"API key +(\S+)")[1]
        self.client = self.sdk()
        self.http = httpx2.Client(
            base_url=self.url, headers={"authorization": f"Bearer {self.key}"}, timeout=60
        )
        self._clients.append(self.http)
        return self

    def sdk(self, kind=openai.OpenAI, **options):
        """The official client, checking every response against its types."""
        defaults = {"base_url": self.url} if kind is openai.OpenAI else {}
        options = {"api_key": self.key, "max_retries": 0, "timeout": 60, **defaults, **options}
        self._clients.append(kind(_strict_response_validation=True, **options))
        return self._clients[-1]

    def stop(self, number=signal.SIGINT):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.send_signal(number)
        code = self.process.wait(60)
        with self._printed:
            self._printed.wait_for(lambda: self._has_ended, 10)
        return code

    def close(self):
        for client in self._clients:
            client.close()
        try:
            self.stop()
        finally:
            self.process.kill()


@contextmanager
def running_server(*arguments, **settings):
    server = Server(*arguments, **settings)
    try:
        yield server.wait_until_ready()
    finally:
        server.close()
    assert "Traceback" not in server.output, server.output
