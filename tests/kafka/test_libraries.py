"""What cooccur uses of Faust's and aiokafka's internals. These fail if an upgrade moves any of it."""

import asyncio
import gc
import inspect
import re
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import uvloop
from aiokafka import errors
from aiokafka.client import AIOKafkaClient
from faust.assignor import partition_assignor
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver

import stream_app.kafka
from stream_app.errors import CooccurError
from stream_app.kafka import faust_app
from stream_app.kafka.admin import Admin
from stream_app.kafka.connection import Connection
from stream_app.kafka.log import Partition
from stream_app.kafka.sender import Sender
from stream_app.kafka.task import Task
from stream_app.kafka.topics import Topics
from tests.cluster import free_port


def test_private_attributes_are_touched_in_two_files_only():
    sources = {path.name: path.read_text() for path in Path(stream_app.kafka.__file__).parent.glob("*.py")}
    reaching_in = re.compile(r"(?<!\bself)(?<!\bstill)(?<!\bos)\._[a-z]")
    assert {name for name, source in sources.items() if reaching_in.search(source)} == {"faust_app.py", "sender.py"}
    assert {name for name, source in sources.items() if re.search(r"(import|from) faust", source)} == {"faust_app.py"}


@pytest.mark.parametrize(
    "ours, theirs, names",
    [
        (faust_app._ConsumerThread, driver.AIOKafkaConsumerThread, ["on_partitions_assigned"]),
        (faust_app._Consumer, driver.Consumer, ["_new_consumer_thread", "seek_to_committed", "verify_event_path"]),
        (faust_app._Consumer, driver.Consumer, ["getmany"]),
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
    return faust_app.FaustGroup(context, ["source"], 10, lambda *_: None)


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
