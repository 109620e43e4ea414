"""Errors whose message is written for the user."""


class CooccurError(Exception):
    """Something that the user can put right. The CLI prints the message alone; HTTP answers 400."""


class Unavailable(CooccurError):
    """No whole answer can be given just now, but one can soon. HTTP answers 503 with Retry-After."""


class Damaged(CooccurError):
    """Stored state fails its checks."""
