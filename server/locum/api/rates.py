"""Each project's allowance of requests in this process."""

import math
from time import monotonic

Headers = list[tuple[bytes, bytes]]

POLL_AFTER_MS = 50
_SLOWEST_POLL_MS = 5000
# A client that waits for a run spends no more than this share of the allowance.
_POLLING_SHARE = 0.25

UNLIMITED: Headers = [(b"openai-poll-after-ms", b"%d" % POLL_AFTER_MS)]


class Rates:
    """Token buckets that hold a minute's worth."""

    def __init__(self) -> None:
        self._spent: dict[int, tuple[float, float]] = {}

    def spend(self, project: int, per_minute: int) -> tuple[float, Headers]:
        """Returns how many seconds a refused request must wait, or 0, and the headers of its response."""
        at, interval = monotonic(), 60 / per_minute
        spent, since = self._spent.get(project, (0, at))
        spent = min(max(spent - (at - since) / interval, 0), per_minute)
        wait = max(spent + 1 - per_minute, 0) * interval
        if not wait:
            spent += 1
        self._spent[project] = spent, at
        poll_after = min(max(1000 * interval / _POLLING_SHARE, POLL_AFTER_MS), _SLOWEST_POLL_MS)
        headers = [
            (b"x-ratelimit-limit-requests", b"%d" % per_minute),
            (b"x-ratelimit-remaining-requests", b"%d" % (per_minute - spent)),
            (b"x-ratelimit-reset-requests", _duration(spent * interval)),
            (b"openai-poll-after-ms", b"%d" % poll_after),
        ]
        if wait:
            headers += [
                (b"retry-after", b"%d" % math.ceil(wait)),
                (b"retry-after-ms", b"%d" % math.ceil(1000 * wait)),
            ]
        return wait, headers


def _duration(seconds: float) -> bytes:
    milliseconds = math.ceil(1000 * seconds)
    return b"%dms" % milliseconds if milliseconds < 1000 else b"%gs" % (milliseconds / 1000)
