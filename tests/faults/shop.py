"""What goes on while the faults do: clicks arrive, commands are given, and every answer is checked."""

import http.client
import json
import math
import random
import threading
from collections import Counter
from contextlib import closing, suppress

from stream_app.errors import CooccurError
from tests.cluster import as_json
from tests.recount import DAY, START, recount

MAX_ITEMS, KEEP_DAYS = 12, 200
FLAGS = "--max-session-items", MAX_ITEMS, "--keep", f"{KEEP_DAYS}d"
_TODAY = START // DAY * DAY

# No other click touches these items, so their rows are known at every moment. Some are in each partition.
_STILL = [(f"still{n}", f"still-{(n * step) % 16}", _TODAY) for n in range(60) for step in (1, 3, 7)]
_STILL_COUNTS = recount(_STILL)


class Shop:
    """Each burst of clicks has one new session of `tick` and `tock`, so their count shows how far counting has got."""

    def __init__(self, app, seed):
        self._app, self._seed = app, seed
        self.clicks, self.forgotten, self.hidden, self.labelled = list(_STILL), set(), set(), set()
        self.ticks_sent = self.ticks_stored = self._ticks_seen = self._ticks_counted = self.days_passed = 0
        self.answers, self.wrong, self.wants_to_forget = Counter(), [], threading.Event()
        self._closing, self._abandoned, self._threads = threading.Event(), threading.Event(), []
        app.produce(_STILL, **{"enable.idempotence": True})

    def open(self):
        for job in self._click, self._command, self._ask:
            self._threads.append(threading.Thread(target=self._run, args=[job], daemon=True))
            self._threads[-1].start()

    def close(self, wait=True):
        self._closing.set()
        if not wait:
            self._abandoned.set()
        for thread in self._threads:
            thread.join(240 if wait else 5)
            assert not (wait and thread.is_alive()), "a click or a command is still not acknowledged"

    def _run(self, job):
        try:
            job(random.Random(f"{self._seed} {job.__name__}"))
        except Exception as error:
            self.wrong.append(f"{job.__name__} failed: {error!r}")

    def _click(self, rng):
        producer = self._app.kafka.producer(**{"enable.idempotence": True, "message.timeout.ms": 0})
        while not self._closing.wait(0.6):
            # Fewer while the workers are far behind, so that a slow machine gets through too.
            size = 200 if self.ticks_sent - self._ticks_seen < 10 else 20
            burst = [self._new_click(rng) for _ in range(size)] + rng.choices(self.clicks, k=size // 10)
            burst += [(f"ticker{self.ticks_sent}", item, _TODAY) for item in ("tick", "tock")]
            burst.append(("calendar", "day", _TODAY + self.days_passed * DAY))
            rng.shuffle(burst)
            self.clicks += burst
            self.ticks_sent += 1
            for click in burst:
                producer.produce(self._app.topic, as_json(click), on_delivery=self._delivered)
            while producer.flush(1) and not self._abandoned.is_set():
                pass
            self.ticks_stored = self.ticks_sent
            if self.ticks_sent % 20 == 0:
                self._closing.wait(2)  # A lull, in which even a slow machine can show no lag.

    def _delivered(self, error, _):
        if error:
            self.wrong.append(f"a click was not stored: {error}")

    def _new_click(self, rng):
        """Late clicks extend and merge sessions, some pass the item limit, and some straddle the window's edge."""
        newest = len(self.clicks) // 20
        user = rng.randrange(newest + 1) if rng.random() < 0.1 else newest + rng.randrange(60)
        item = f"/product/{int(300 * rng.random() ** 2) if rng.random() < 0.97 else rng.randrange(5000):032}"
        midnight = _TODAY + (self.days_passed + user % 3 - KEEP_DAYS) * DAY if user % 4 == 0 else _TODAY - DAY
        return f"u{user}", item, midnight + rng.randrange(-7200, 7200, 60)

    def _command(self, rng):
        while not self._closing.wait(0.2):
            if self.wants_to_forget.is_set() or rng.random() < 0.01:
                self.wants_to_forget.clear()
                users = [user for user, _, _ in rng.choices(self.clicks, k=5) if user.startswith("u")] or ["u0"]
                self._insist(rng, "forget", users=users)
                self.forgotten.update(users)
            elif rng.random() < 0.01:
                self._insist(rng, "hide", items=[item := f"/product/{rng.randrange(300):032}"])
                self.hidden.add(item)
            elif not self.labelled or rng.random() < 0.003:
                items = [f"/product/{rng.randrange(5000):032}" for _ in range(2000)]  # more than one fetch holds
                self._insist(rng, "catalog", entries=[{"item": item, "label": item[-4:]} for item in items])
                self.labelled.update(items)
            elif rng.random() < 0.01:
                self.days_passed = min(self.days_passed + 1, KEEP_DAYS - 2)

    def _insist(self, rng, command, **parameters):
        while not self._abandoned.wait(0.2):
            with suppress(CooccurError):
                rng.choice(self._app.workers).client.query(command, **parameters)
                return

    def _ask(self, rng):
        while not self._closing.wait(0.08):
            check = rng.choice(
                [self._check_row, self._check_row, self._check_ticks, self._check_ticks, self._check_lag]
            )
            with suppress(OSError, http.client.HTTPException):  # That worker is down, or paused.
                check(rng.choice(self._app.workers), rng)

    def _get(self, worker, path):
        with closing(http.client.HTTPConnection("127.0.0.1", worker.port, timeout=2)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            reply = json.loads(response.read())
        self.answers[response.status] += 1
        if response.status != 200 and (response.status != 503 or not response.getheader("Retry-After")):
            self.wrong.append(f"{path} gave {response.status}: {reply}")
        return reply if response.status == 200 else None

    def _check_row(self, worker, rng):
        item = rng.choice(sorted(_STILL_COUNTS.held))
        if reply := self._get(worker, f"/v1/top?item={item}&k=100"):
            row = {(item, result["item"]): result["count"] for result in reply["results"]}
            expected = {pair: count for pair, count in _STILL_COUNTS.pairs.items() if pair[0] == item}
            if (reply["sessions"], row) != (_STILL_COUNTS.held[item], expected):
                self.wrong.append(f"the row of {item} was {reply}")

    def _check_ticks(self, worker, rng):
        least, (item, other) = self._ticks_counted, rng.sample(["tick", "tock"], 2)
        if reply := self._get(worker, f"/v1/pair?item={item}&other={other}"):
            self._ticks_seen = reply["count"]
            least = 0 if "stale_seconds" in reply else least
            if not least <= reply["count"] <= min(reply["sessions"], reply["other_sessions"]) <= self.ticks_sent:
                self.wrong.append(f"with {least} ticks counted and {self.ticks_sent} sent, the answer was {reply}")

    def _check_lag(self, worker, _):
        """Once any worker has shown no lag, no answer may lack what had been stored before."""
        stored = self.ticks_stored
        if (reply := self._get(worker, "/v1/status?pairs=false")) and reply["lag"] == 0:
            self._ticks_counted = stored
            self.answers["no lag"] += 1

    def recount(self):
        return recount(self.clicks, MAX_ITEMS, keep_days=KEEP_DAYS, forgotten=self.forgotten)


def differing_rows(client, expected, hidden=()):
    """The items whose rows are wrong. Support and lift hold each partition's own N and n(y) to the recount too."""
    sessions, held = expected.sessions, expected.held
    missing = {pair: count for pair, count in expected.pairs.items() if pair[0] not in hidden and pair[1] not in hidden}
    wrong = set()
    for page in client.pages("export"):
        for item, other, count, *scores in page.frame().select("item", "other", "count", "support", "lift").iter_rows():
            if missing.pop((item, other), None) != count:
                wrong.add(item)
                continue
            exact = count / sessions, sessions * count / (held[item] * held[other])
            if not all(math.isclose(score or 0, value) for score, value in zip(scores, exact, strict=True)):
                wrong.add(item)
    found = {row["item"]: row["sessions"] for row in client.query("items", k=10_000)["results"]}
    wrong |= {item for item in found.keys() | held.keys() if item not in hidden and found.get(item) != held.get(item)}
    return wrong | {item for item, _ in missing}
