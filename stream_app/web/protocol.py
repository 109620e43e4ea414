"""What the server and its client agree on."""

import os
from typing import NamedTuple, Self

PACKED = "application/vnd.cooccur+msgpack"
MAX_BODY_BYTES = 64 << 20


class Tokens(NamedTuple):
    """The write token also reads."""

    read: str | None = None
    write: str | None = None

    @classmethod
    def from_environment(cls) -> Self:
        return cls(*(os.environ.get(f"COOCCUR_{kind}_TOKEN", "").strip() or None for kind in ("READ", "WRITE")))
