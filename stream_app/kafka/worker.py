"""Start a worker, and stop it so that its partitions move at once."""

import asyncio
import logging
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import uvloop

from stream_app.engine.warm_up import warm_up
from stream_app.errors import CooccurError
from stream_app.inputs.messages import MessageReader
from stream_app.inputs.options import ReadOptions
from stream_app.kafka.admin import Admin
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.connection import Connection, patiently
from stream_app.kafka.faust_app import FaustGroup
from stream_app.kafka.feeder import explained
from stream_app.kafka.node import Node
from stream_app.kafka.peers import Peers
from stream_app.kafka.task import Context, stop
from stream_app.kafka.topics import App, Topics
from stream_app.parallel import THREADS
from stream_app.settings import LEAST_MEMORY, Wanted
from stream_app.store.directory import WorkerDirectory
from stream_app.web import server

log = logging.getLogger(__name__)

_MEMORY_OF_A_THREAD = 200 * 10**6
_CLOSE_SECONDS = 2
_STOP_SECONDS = 7  # Docker kills after 10.


@dataclass(frozen=True)
class WorkerOptions:
    """`cooccur worker --help` explains each."""

    broker: str
    topics: tuple[str, ...]
    app: str
    state: Path
    host: str
    port: int
    advertise: str | None
    partitions: int | None
    wanted: Wanted
    reading: ReadOptions
    memory: int
    group_timeout: int
    snapshot_bytes: int | None


def run_worker(options: WorkerOptions) -> None:
    connection, topics = Connection.to(options.broker), Topics(options.app)
    if options.advertise and urlsplit(options.advertise).scheme not in ("http", "https"):
        raise CooccurError(f"--advertise takes a URL such as http://worker-1:6066; got {options.advertise!r}")
    MessageReader(options.reading, needs_time=True)  # Refuses bad options before anything is created.
    uvloop.run(_work(options, connection, topics))


async def _work(options: WorkerOptions, connection: Connection, topics: Topics) -> None:
    async with AsyncExitStack() as opened:
        with explained(connection):
            await connection.check()
            admin = await opened.enter_async_context(Admin(connection))
            app = App(connection, admin, topics)
            await patiently(lambda: app.check_sources(options.topics))
            directory = opened.enter_context(WorkerDirectory(options.state))
            directory.check_model(await patiently(app.identity))
            identity = await patiently(lambda: app.join(options.wanted, options.partitions))
            directory.claim_for(identity)
        reader = MessageReader(options.reading, identity.settings.needs_time)
        # Before joining the group, whose heartbeats compiling would delay.
        reader.warm_up()
        warm_up()

        threads = _fold_threads(options.memory)
        context = Context(connection, topics, identity, options.state, reader, threads, options.snapshot_bytes)
        node = Node(context, options.memory, options.group_timeout)
        context.group = group = FaustGroup(context, admin, options.topics, options.group_timeout, node.assign)
        peers = Peers(node)
        cluster = Cluster(node, group, peers, admin, options.topics)
        opened.push_async_callback(peers.close)
        opened.push_async_callback(cluster.close)

        stopping = server.stop_requested()
        views = server.make_app(cluster, options.reading, options.host, options.memory, peers.routes())
        port = await opened.enter_async_context(server.listening(views, options.host, options.port))
        url = options.advertise or server.url_of(_reachable(options.host), port)
        log.info("worker of %s serving at %s", options.app, url)

        running = [asyncio.create_task(job) for job in (group.run(url), node.keep_house(), stopping.wait())]
        done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        _end_soon(None if stopping.is_set() else group.fault or "the worker has failed")
        closing = asyncio.create_task(node.close())
        await asyncio.wait([closing], timeout=_CLOSE_SECONDS)  # A long fold must not hold up the next owners.
        await group.leave()
        await asyncio.gather(closing, *map(stop, running))
        if not stopping.is_set():
            done.pop().result()
            raise CooccurError(group.fault)
        log.info("stopped")


def _fold_threads(memory: int) -> ThreadPoolExecutor:
    """If the budget allows, one more than the cores, so that a long merge holds up no other partition."""
    return ThreadPoolExecutor(1 + min(THREADS, (memory - LEAST_MEMORY) // _MEMORY_OF_A_THREAD), "fold")


def _end_soon(fault: str | None) -> None:
    """Faust and aiokafka wait for a silent broker for most of a minute. Ending at any point is safe."""

    def end() -> None:
        log.log(logging.ERROR if fault else logging.INFO, "%s", fault or "stopped, without waiting any longer")
        os._exit(1 if fault else 0)

    timer = threading.Timer(_STOP_SECONDS, end)
    timer.daemon = True
    timer.start()


def _reachable(host: str) -> str:
    with suppress(ValueError):
        if ip_address(host).is_unspecified:
            return socket.gethostname()
    return host
