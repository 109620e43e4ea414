"""What cooccur uses of Faust's and aiokafka's internals. These fail if an upgrade moves any of it."""

import asyncio
import gc
import inspect
import re
import socket
import struct
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from types import SimpleNamespace

import faust
import pytest
import uvloop
from aiokafka import errors
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import create_conn
from aiokafka.protocol.admin import ApiVersionRequest
from faust.assignor import partition_assignor
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver

import stream_app.kafka
from stream_app.errors import CooccurError, Unavailable
from stream_app.kafka import faust_app, peers
from stream_app.kafka.admin import Admin
from stream_app.kafka.connection import Connection
from stream_app.kafka.log import Partition
from stream_app.kafka.sender import Sender
from stream_app.kafka.task import Task
from stream_app.kafka.topics import Topics
from tests.cluster import free_port


def test_private_attributes_are_touched_in_three_files_only():
    sources = {path.name: path.read_text() for path in Path(stream_app.kafka.__file__).parent.glob("*.py")}
    reaching_in = re.compile(r"(?<!\bself)(?<!\bstill)(?<!\bos)\._[a-z]")
    touching = {name for name, source in sources.items() if reaching_in.search(source)}
    assert touching == {"faust_app.py", "sender.py", "aiokafka_fixes.py"}
    assert {name for name, source in sources.items() if re.search(r"(import|from) faust", source)} == {"faust_app.py"}


@pytest.mark.parametrize(
    "ours, theirs, names",
    [
        (
            faust_app._ConsumerThread,
            driver.AIOKafkaConsumerThread,
            ["on_partitions_assigned", "on_crash", "_start_thread"],
        ),
        (faust_app._Consumer, driver.Consumer, ["_new_consumer_thread", "seek_to_committed", "verify_event_path"]),
        (faust_app._Consumer, driver.Consumer, ["getmany"]),
        (faust_app._App, faust.App, ["_on_rebalance_when_stopped"]),
        (faust_app._NoTables, TableManager, ["on_start"]),
    ],
)
def test_an_override_still_overrides(ours, theirs, names):
    for name in names:
        signatures = (inspect.signature(getattr(kind, name)) for kind in (ours, theirs))
        assert len({tuple(signature.parameters) for signature in signatures}) == 1, name


def new_group(tmp_path):
    context = SimpleNamespace(
        topics=Topics("app"), connection=Connection.to(f"127.0.0.1:{free_port()}"), state=tmp_path
    )
    return faust_app.FaustGroup(context, None, ["source"], 10, lambda *_: None)


def test_faust_has_what_the_adapter_calls(tmp_path):
    async def check():
        app = new_group(tmp_path)._app
        assert isinstance(app.consumer._thread, faust_app._ConsumerThread)
        assert callable(app.consumer._thread._ensure_consumer) and callable(app.tables._update_channels)
        assert hasattr(app.consumer, "_active_partitions") and app.consumer_generation_id == 0

    asyncio.run(check())
    assigning = inspect.getsource(partition_assignor.PartitionAssignor._perform_assignment)
    assert all(use in assigning for use in ("= CopartitionedAssignor(", "cluster_asgn=", "num_partitions="))


@pytest.mark.parametrize("error, is_logged", [(errors.UnknownMemberIdError, False), (ZeroDivisionError, True)])
@pytest.mark.parametrize("whose", ["faust", "asyncio", "uvloop"])
def test_of_errors_that_nobody_awaits_only_kafka_s_stay_out_of_the_log(tmp_path, caplog, whose, error, is_logged):
    async def consumer_loop():
        return new_group(tmp_path)._app.consumer._thread.thread_loop

    async def fail():
        raise error

    makers = {"faust": lambda: asyncio.run(consumer_loop()), "uvloop": uvloop.new_event_loop}
    with closing(makers.get(whose, asyncio.new_event_loop)()) as loop:
        loop.run_until_complete(asyncio.wait([loop.create_task(fail())]))
        gc.collect()
    assert (error.__name__ in caplog.text) == is_logged


@asynccontextmanager
async def silent_connection(kafka, **settings):
    """A connection that has had the broker's greeting and hears no more, and the socket at its other end."""

    async def relay_one_message(source, target):
        size = await asyncio.to_thread(source.recv, 4, socket.MSG_WAITALL)
        target.sendall(size + source.recv(int.from_bytes(size), socket.MSG_WAITALL))

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(tuple(kafka.address.split(":"))) as broker,
    ):
        connecting = asyncio.create_task(create_conn(*listener.getsockname(), **settings))
        with (await asyncio.to_thread(listener.accept))[0] as other_end:
            await relay_one_message(other_end, broker)
            await relay_one_message(broker, other_end)
            yield await connecting, other_end


@pytest.mark.parametrize("turns", range(5))
def test_a_send_just_after_a_reset_is_a_broker_error(kafka, turns):
    async def send_after_reset():
        async with silent_connection(kafka) as (connection, other_end):
            other_end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            other_end.close()
            for _ in range(turns):
                await asyncio.sleep(0)
            await connection.send(ApiVersionRequest())

    with pytest.raises(errors.KafkaConnectionError):
        uvloop.run(send_after_reset())


def test_a_request_that_was_given_up_closes_its_connection_only_if_it_is_never_answered(kafka):
    async def give_up_on(connection):
        with suppress(TimeoutError):
            async with asyncio.timeout(0):
                await connection.send(ApiVersionRequest())

    async def check():
        answering = await create_conn(*kafka.address.split(":"), request_timeout_ms=3000)
        async with silent_connection(kafka, request_timeout_ms=3000) as (silent, _):
            await give_up_on(answering)
            await give_up_on(silent)
            assert silent.connected()
            await asyncio.sleep(3.5)
            assert answering.connected() and not silent.connected()
        answering.close()

    uvloop.run(check())


def test_a_partition_that_is_not_here_is_not_committed(tmp_path):
    async def commit():
        await new_group(tmp_path).commit(Partition("source", 0), 1, "")

    with pytest.raises(errors.IllegalGenerationError):
        asyncio.run(commit())


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_broker_that_is_lost_before_faust_starts_is_one_line(tmp_path, capfd):
    async def fault():
        group = new_group(tmp_path)
        await group.run("http://127.0.0.1:1")
        await group.leave()
        return group.fault

    assert re.match(r"Kafka at \S+ failed: ", asyncio.run(fault()))
    assert "Traceback" not in capfd.readouterr().err


def test_a_peer_that_dies_during_a_long_call_leaves_nothing_in_the_log(caplog, monkeypatch):
    monkeypatch.setattr(peers, "_PROBE_AFTER_SECONDS", 0.01)

    async def call():
        held, caller = asyncio.Queue(), peers.Peers(None)
        server = await asyncio.start_server(lambda _, writer: held.put_nowait(writer), "127.0.0.1", 0)
        calling = asyncio.create_task(caller.call(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", b""))
        call_and_probe = await held.get(), await held.get()
        server.close()
        for writer in call_and_probe:
            writer.transport.abort()
        with pytest.raises(Unavailable, match="does not answer"):
            await calling
        await caller.close()

    asyncio.run(call())
    gc.collect()
    assert "never retrieved" not in caplog.text


def test_an_agent_that_takes_nothing_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(faust_app, "_OFFER_AGAIN_SECONDS", 0.001)

    async def offer():
        await new_group(tmp_path).hand_to_agent(Partition("source", 0), None)

    with pytest.raises(CooccurError, match="its Faust agent takes no batches"):
        asyncio.run(offer())


def test_closing_a_sender_leaves_nothing_running(kafka):
    async def check():
        async with Sender(Connection.to(kafka.address)) as sender:
            assert sender._producer._closed is False and not sender._producer._sender.sender_task.done()
        assert sender._producer._sender.sender_task.done()
        await asyncio.sleep(0.1)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(check())


@pytest.mark.parametrize("client", [Admin, lambda connection: Sender(connection, "transactional")])
def test_a_cluster_that_lists_no_broker_is_waited_for(client, monkeypatch):
    async def learn_of_no_broker(_):
        pass

    async def start():
        async with client(Connection.to(f"127.0.0.1:{free_port()}")):
            pass

    monkeypatch.setattr(AIOKafkaClient, "bootstrap", learn_of_no_broker)
    with pytest.raises(errors.NoBrokersAvailable):
        asyncio.run(start())


def test_a_task_ends_even_if_a_library_swallows_its_cancellation():
    class Closing(Task):
        openings = 0

        async def open(self, reader, opened):
            self.openings += 1
            with suppress(asyncio.CancelledError):
                asyncio.current_task().cancel()
                await asyncio.sleep(1)
            raise TimeoutError

        process = None

    connection, group = Connection.to(f"127.0.0.1:{free_port()}"), SimpleNamespace(is_rebalancing=False)
    task = Closing(SimpleNamespace(connection=connection, group=group), Partition("source", 0))
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(task.run())
    assert task.openings == 1
