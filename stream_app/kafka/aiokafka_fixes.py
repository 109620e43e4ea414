"""Make aiokafka tell of a lost broker in one way only: by raising one of its own errors to whoever called it."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, CloseReason

BROKER_ERRORS = (errors.KafkaError, TimeoutError, ConnectionError)


def apply() -> None:
    # It warns of every retry. What it cannot mend is raised, and told in one line.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    # On the logger and not on a loop, since Faust runs the group's consumer on a loop of its own.
    logging.getLogger("asyncio").addFilter(_is_not_a_leftover)
    AIOKafkaConnection.send = _noticing_silence(_noticing_resets(AIOKafkaConnection.send))
    AIOKafkaConnection._send_sasl_token = _noticing_resets(AIOKafkaConnection._send_sasl_token)


def _is_not_a_leftover(record: logging.LogRecord) -> bool:
    """A closed client or a cancelled call leaves requests that nobody awaits, and connections that close themselves."""
    _, error, traceback = record.exc_info or (None, None, None)
    if traceback and traceback.tb_frame.f_globals["__name__"].startswith("aiokafka."):
        return False
    return not isinstance(error, BROKER_ERRORS) and not record.getMessage().startswith("Unclosed AIOKafka")


def _noticing_resets(send: Callable[..., Any]) -> Callable[..., Any]:
    """Just after a reset, a write on uvloop raises a bare RuntimeError, which would end aiokafka's own tasks."""

    @wraps(send)
    def sending(connection: Any, *arguments: Any, **named: Any) -> Any:
        try:
            return send(connection, *arguments, **named)
        except RuntimeError as error:
            if type(error) is not RuntimeError:
                raise
            connection.close(reason=CloseReason.CONNECTION_BROKEN)
            raise errors.KafkaConnectionError(f"Connection at {connection.host}:{connection.port} reset") from error

    return sending


def _noticing_silence(send: Callable[..., Any]) -> Callable[..., Any]:
    """It drops a silent connection only if a caller waits out its timeout. Ours have deadlines of their own."""

    def close_if_unanswered(connection: Any, request: Any) -> None:
        if request in connection._requests:
            connection.close(reason=CloseReason.CONNECTION_TIMEOUT)

    def wait_in_its_place(connection: Any, request: Any, reply: asyncio.Future[Any]) -> None:
        if reply.cancelled():
            reply.get_loop().call_later(connection._request_timeout, close_if_unanswered, connection, request)

    @wraps(send)
    def sending(connection: Any, request: Any, expect_response: bool = True) -> Any:
        waiting = send(connection, request, expect_response)
        if expect_response:
            *_, reply = pending = connection._requests[-1]
            reply.add_done_callback(partial(wait_in_its_place, connection, pending))
        return waiting

    return sending
