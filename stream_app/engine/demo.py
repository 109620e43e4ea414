"""A made-up shop. Each visitor comes on one errand, and now and then strays from it."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from stream_app.core.clicks import DAY, SECOND, Clicks
from stream_app.core.messages import Describe
from stream_app.core.texts import Texts
from stream_app.engine.shards import Shards
from stream_app.inputs.tally import Tally

FIRST_QUESTION = "espresso machine"

# Within an errand, earlier items are clicked more.
ERRANDS = {
    "coffee": "espresso machine, coffee grinder, coffee beans, milk frother, tamper, espresso cups, descaler, scale",
    "baking": "bread flour, dried yeast, loaf tin, scale, mixing bowl, dough scraper, oven gloves, cooling rack",
    "camping": "tent, sleeping bag, sleeping mat, head torch, camping stove, gas canister, water bottle, rain jacket",
    "running": "running shoes, running socks, water bottle, sports watch, rain jacket, foam roller, head torch",
    "office": "laptop stand, keyboard, mouse, monitor, desk lamp, USB hub, webcam, notebook",
    "garden": "potting soil, tomato seeds, watering can, trowel, plant pots, garden gloves, secateurs",
    "cycling": "bike lights, helmet, bike lock, inner tube, track pump, tyre levers, water bottle, chain oil",
    "photo": "camera, memory card, spare battery, tripod, camera bag, prime lens, lens cloth",
    "tea": "kettle, green tea, teapot, tea strainer, mugs, honey, shortbread",
    "drawing": "sketchbook, pencil set, eraser, watercolours, brushes, desk lamp, notebook",
}
EVERYONE_LOOKS_AT = ["gift card", "batteries", "tote bag"]

_PAST_VISITS, _VISITS_A_TICK = 20_000, 10
TICK_SECONDS = 0.5

Click = tuple[str, str, int]


class Visitors:
    """Each is a new user, whose id starts with `prefix`."""

    def __init__(self, prefix: str = "visitor") -> None:
        self._random, self._ids = random.Random(1), (f"{prefix}-{number}" for number in count(1))
        self._errands = {errand: items.split(", ") for errand, items in ERRANDS.items()}
        self.categories = {item: errand for errand, items in reversed(self._errands.items()) for item in items}

    def of_the_past_week(self) -> list[Click]:
        return self._clicks(_PAST_VISITS, 7 * DAY)

    def of_this_tick(self) -> list[Click]:
        return self._clicks(_VISITS_A_TICK, SECOND)

    def _clicks(self, visits: int, within: int) -> list[Click]:
        now = time.time_ns()
        return [click for _ in range(visits) for click in self._visit(now - self._random.randrange(within))]

    def _visit(self, end: int) -> Iterator[Click]:
        chance, visitor = self._random.random, next(self._ids)
        errands = list(self._errands.values())
        errand = errands[int(len(errands) * chance() ** 1.5)]
        items = [item for place, item in enumerate(errand) if chance() < 0.7 * 0.75**place]
        items += [item for item in EVERYONE_LOOKS_AT if chance() < 0.07]
        items += [self._random.choice(list(self.categories))] if chance() < 0.3 else []
        for step, item in enumerate(items):
            yield visitor, item, end - 40 * SECOND * step


class Shop:
    def __init__(self, model: Shards) -> None:
        self._model, self._visitors = model, Visitors()

    @contextmanager
    def trading(self) -> Iterator[None]:
        """Count the past week, then keep visitors coming until the block ends."""
        categories = self._visitors.categories
        items, no_labels = Texts.of(categories), Texts.of([""] * len(categories))
        self._model.submit([Describe(items, no_labels, Texts.of(categories.values()))])
        self._count(self._visitors.of_the_past_week())
        closed = threading.Event()

        def trade() -> None:
            while not closed.wait(TICK_SECONDS):
                self._count(self._visitors.of_this_tick())

        trading = threading.Thread(target=trade)
        trading.start()
        try:
            yield
        finally:
            closed.set()
            trading.join()

    def _count(self, clicks: list[Click]) -> None:
        self._model.submit([Clicks.of(clicks)], Tally(read=len(clicks), accepted=len(clicks)))
