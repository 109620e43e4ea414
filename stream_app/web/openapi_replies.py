"""The shape of each view's reply, for /openapi.json. The tests hold real replies to these, field for field."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Sessions = Annotated[int, Meta(ge=0, description="A number of sessions")]
Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
ByReason = Annotated[dict[str, int], Meta(description="Records, by reason")]
Places = Annotated[dict[str, list[str]], Meta(description="The first few lines or offsets of each reason")]


class _Reply(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class _Answer(_Reply, kw_only=True):
    stale_seconds: Annotated[float, Meta(description="Given while the worker cannot hear from Kafka")] = 0


class _Labelled(_Answer, kw_only=True):
    labels: Annotated[dict[str, str], Meta(description="The catalog's labels for the items in this reply")] = {}


class Error(_Reply):
    error: str
    accepted: int = 0
    filtered: ByReason = {}
    rejected: ByReason = {}
    rejected_at: Places = {}


class Ok(_Reply):
    ok: bool


class Receipt(_Reply):
    accepted: int
    filtered: ByReason
    rejected: ByReason
    rejected_at: Places = {}


class Neighbour(_Reply):
    """With c sessions that hold both x and y, n(x) that hold x, and N in all. An undefined score is null."""

    item: str
    count: Annotated[int, Meta(description="c")]
    probability: Annotated[float | None, Meta(description="c / n(x)")]
    share: Annotated[float | None, Meta(description="c / the sum of all x's counts")]
    support: Annotated[float | None, Meta(description="c / N")]
    lift: Annotated[float | None, Meta(description="N c / (n(x) n(y))")]
    jaccard: Annotated[float | None, Meta(description="c / (n(x) + n(y) - c)")]
    cosine: Annotated[float | None, Meta(description="c / sqrt(n(x) n(y))")]
    phi: Annotated[float | None, Meta(description="The correlation of holding x and holding y")]
    llr: Annotated[float | None, Meta(description="Dunning's G², negative below chance")]


class ScoredPair(Neighbour):
    other: str


class TopReply(_Labelled):
    item: str
    sessions: Sessions
    results: list[Neighbour]


class PairReply(ScoredPair, kw_only=True):
    sessions: Sessions
    other_sessions: Sessions
    labels: dict[str, str] = {}
    stale_seconds: float = 0


class PairsReply(_Labelled):
    results: list[ScoredPair]


class CountedItem(_Reply):
    item: str
    sessions: Sessions
    support: float


class ItemsReply(_Labelled):
    results: list[CountedItem]


class Reason(_Reply):
    """An item of the basket, and its part of the score."""

    item: str
    count: Sessions
    sessions: Sessions
    score: float


class Recommendation(_Reply):
    item: str
    score: float
    source: Literal["cooccurrence", "popular"]
    because: list[Reason]
    sessions: Annotated[int, Meta(description="Of a popular item")] = 0


class RecommendReply(_Labelled):
    items: list[str]
    results: list[Recommendation]


class Itemset(_Reply):
    items: list[str]
    count: Sessions
    support: float


class ItemsetsReply(_Labelled):
    sessions: Sessions
    min_count: Sessions
    results: list[Itemset]


class Rule(_Reply, kw_only=True):
    given: list[str] = field(name="if")
    then: list[str]
    count: Sessions
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None


class RulesReply(_Labelled):
    sessions: Sessions
    min_count: Sessions
    results: list[Rule]


class ModelSettings(_Reply):
    session_gap: str
    max_session_items: int
    keep: str


class StatusReply(_Reply, kw_only=True):
    sessions: Sessions
    items: int
    pairs: Annotated[int, Meta(description="Distinct unordered pairs")] = 0
    cooccurrences: Annotated[int, Meta(description="The sum of all pairs' counts")]
    left_out: Annotated[int, Meta(description="Sessions with too many items")]
    lag: Annotated[int | None, Meta(description="Kafka records not yet counted; null if the broker does not answer")]
    stale_seconds: Annotated[float, Meta(description="Since the counts were last known to be up to date")]
    accepted: int
    filtered: ByReason
    rejected: ByReason
    rejected_at: Places
    gaps: Annotated[list[str], Meta(description="Source offsets that were deleted before they were read")]
    newest_click: Time | None
    horizon: Annotated[Time | None, Meta(description="Where the window of --keep starts")]
    hidden: int
    forgotten: int
    state_bytes: int
    settings: ModelSettings
    partitions: int
    workers: list[str]


class Session(_Reply):
    first: Time | None
    last: Time | None
    items: list[str]
    left_out: bool


class SessionsReply(_Labelled):
    user: str
    forgotten: bool
    sessions: list[Session]


class ForgetReply(_Answer):
    users: int
    sessions: Annotated[int, Meta(description="The sessions taken back")]


class CatalogReply(_Answer):
    hidden: Annotated[int, Meta(description="Items now hidden")]
    catalog: Annotated[int, Meta(description="Items now in the catalog")]


class VerifyReply(_Answer):
    ok: bool
    sessions: Sessions
    items: int
    cooccurrences: int
    differing_items: int
    examples: list[str]


# By name in the registry. A stream has none.
REPLIES: dict[str, type] = {
    "top": TopReply,
    "pair": PairReply,
    "pairs": PairsReply,
    "items": ItemsReply,
    "recommend": RecommendReply,
    "itemsets": ItemsetsReply,
    "rules": RulesReply,
    "status": StatusReply,
    "sessions": SessionsReply,
    "forget": ForgetReply,
    "hide": CatalogReply,
    "unhide": CatalogReply,
    "catalog": CatalogReply,
    "verify": VerifyReply,
}
