"""Every query and command by name. It is served at /v1/NAME, and the CLI runs it by the same name.

They are imported on first use, so a command that only asks a server starts quickly.
"""

from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple


class Entry(NamedTuple):
    location: str  # of a `Query` or `Stream`, within this package
    method: Literal["GET", "POST"] = "GET"  # A POST changes the model, and takes its parameters as a JSON object.
    access: Literal["read", "write"] = "read"  # the token that it needs
    heavy: bool = False  # Only a few heavy queries run at once, and more are refused.

    def load(self) -> type[Any]:
        kind: type[Any] = resolve_name(f"stream_app.engine.{self.location}")
        return kind


QUERIES = {
    "top": Entry("queries:Top"),
    "pair": Entry("queries:Pair"),
    "pairs": Entry("queries:Pairs"),
    "items": Entry("queries:Items"),
    "recommend": Entry("recommend:Recommend"),
    "itemsets": Entry("mining:FrequentItemsets", heavy=True),
    "rules": Entry("mining:Rules", heavy=True),
    "status": Entry("status:Status"),
    "export": Entry("export:Export", heavy=True),
    "sessions": Entry("control:UserSessions", access="write"),
    "forget": Entry("control:ForgetUsers", "POST", "write"),
    "hide": Entry("control:HideItems", "POST", "write"),
    "unhide": Entry("control:UnhideItems", "POST", "write"),
    "catalog": Entry("control:LoadCatalog", "POST", "write"),
    "backup": Entry("backup:Backup", access="write", heavy=True),
    "verify": Entry("verify:Verify", heavy=True),
}
