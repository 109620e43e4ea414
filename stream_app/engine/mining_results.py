"""Read the `results` of a reply. From a model in this process, those of itemsets and rules are still JSON."""

from typing import Any

import msgspec


def results_of(reply: dict[str, Any]) -> list[dict[str, Any]]:
    results = reply["results"]
    decoded: list[dict[str, Any]] = msgspec.json.decode(results) if isinstance(results, msgspec.Raw) else results
    return decoded
