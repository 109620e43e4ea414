"""Three workers on real Kafka, clicks that keep arriving, one fault after another, and then a recount.

The seed fixes the faults and their order. It cannot fix how processes interleave.
"""

import argparse
import math
import os
import random
import secrets
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from confluent_kafka import KafkaException

from stream_app.engine.warm_up import warm_up
from stream_app.store.directory import WORKER_MARK
from tests.cluster import COMPACT_AT_ONCE, App, Kafka, eventually, replicated_brokers
from tests.faults.launcher import COMMIT_STEPS, RESTORE_STEPS, SNAPSHOT_STEPS, Traps
from tests.faults.shop import FLAGS, Shop, differing_rows

PATIENCE_SECONDS = 240


@dataclass
class Outcome:
    clicks: int
    rows: int
    differing_rows: int
    answers: dict  # how many of each kind were checked during the faults
    wrong: list  # everything else that should not have happened


class Chaos:
    """Each fault is a method, and returns once it has happened."""

    def __init__(self, kafka, brokers, directory, seed, workers=3, changes=""):
        self.kafka, self.brokers, self.rng = kafka, brokers, random.Random(seed)
        self.app, self.traps = App(kafka, f"chaos-{secrets.token_hex(4)}", directory), Traps(directory / "traps")
        self.workers, self._size, self._old_copy = self.app.workers, workers, directory / "old-copy"
        self._add_worker = partial(self.app.worker, *FLAGS, "--snapshot-bytes", 200_000, **self.traps.launch(changes))
        self.app.create_topic(**{"min.insync.replicas": "2"} if len(brokers) > 2 else {})
        self.shop, self._outage_at = Shop(self.app, seed), -math.inf

    def __enter__(self):
        with ExitStack() as failing:
            failing.push(self)
            for _ in range(self._size):
                self._add_worker()
            self.wait(lambda: self.workers[0].status()["lag"] == 0)
            for table in "clicks", "pairs":
                self.kafka.configure(f"{self.app.name}-{table}-positions", COMPACT_AT_ONCE)
            self.shop.open()
            self.recover()
            self._copy_a_directory()
            failing.pop_all()
        return self

    def __exit__(self, *_):
        self.shop.close(wait=False)
        self.app.close()

    def wait(self, check, leave=()):
        """Meanwhile, restart the workers that traps kill, as a supervisor would."""

        def tend_and_check():
            for worker in self.workers:
                if not worker.is_running and worker not in leave:
                    assert worker.process.returncode in (0, -signal.SIGKILL) or self._found_no_broker(worker), (
                        f"a worker ended with {worker.process.returncode}:\n{worker.log}"
                    )
                    worker.start()
            return check()

        return eventually(tend_and_check, PATIENCE_SECONDS, lambda: "\n".join(w.log[-3000:] for w in self.workers))

    def _found_no_broker(self, worker):
        is_outage = time.monotonic() - self._outage_at < PATIENCE_SECONDS
        return is_outage and worker.log.splitlines()[-1].startswith(("Error: cannot use Kafka at", "Error: Kafka at"))

    def recover(self, without=()):
        """Wait until just these workers are in the group, and have counted the clicks that are sent next."""
        present, goal = [worker for worker in self.workers if worker not in without], self.shop.ticks_sent + 1

        def is_counting():
            if set(present[0].status()["workers"]) != {worker.url for worker in present}:
                return False
            return present[-1].client.query("pair", item="tick", other="tock")["count"] >= goal

        self.wait(is_counting, leave=without)

    def finish(self):
        self.recover()
        self.shop.close()
        shop, expected, client = self.shop, self.shop.recount(), self.rng.choice(self.workers).client

        def compare():
            status = client.query("status")
            return status["lag"] == 0 and (status, differing_rows(client, expected, shop.hidden))

        status, differing = self.wait(compare)
        catalog = self.wait(lambda: client.query("hide", items=[], replace=True))["catalog"]
        differing |= self.wait(lambda: [differing_rows(client, expected)])[0]
        totals = {
            "sessions": expected.sessions,
            "items": len(expected.held),
            "pairs": len(expected.pairs) // 2,
            "cooccurrences": sum(expected.pairs.values()) // 2,
            "hidden": len(shop.hidden),
            "forgotten": len(shop.forgotten),
            "catalog": len(shop.labelled),
            "accepted": len(shop.clicks),
            "gaps": [],
        }
        status["catalog"] = catalog
        wrong = [f"{name} is {status[name]}, not {value}" for name, value in totals.items() if status[name] != value]
        wrong += [f"{worker.log_path} has a traceback" for worker in self.workers if "Traceback" in worker.log]
        return Outcome(len(shop.clicks), len(expected.held), len(differing), dict(shop.answers), shop.wrong + wrong)

    def _any_worker(self):
        return self.rng.choice(self.workers)

    def _spring(self, action, *steps):
        """Set a trap at each step, and return the workers that walk into them."""
        for step in steps:
            self.traps.set(step, action)
        provoked_at = time.monotonic()

        def are_sprung():
            nonlocal provoked_at
            waiting = {step for step in steps if not self.traps.victim(step)}
            if "erasing" in waiting:
                self.shop.wants_to_forget.set()
            if waiting and waiting <= set(RESTORE_STEPS) and time.monotonic() > provoked_at:
                provoked_at = time.monotonic() + 15
                self.empty_directory()
            return not waiting

        self.wait(are_sprung)
        return [worker for worker in self.workers if worker.process.pid in map(self.traps.victim, steps)]

    @contextmanager
    def _killed(self):
        worker = self._any_worker()
        worker.stop()
        yield worker
        worker.start()

    def _copy_a_directory(self):
        worker = self._any_worker()
        with self._paused(worker):
            os.waitpid(worker.process.pid, os.WUNTRACED)  # A thread that waits for the disk is slow to stop.
            shutil.rmtree(self._old_copy, ignore_errors=True)
            shutil.copytree(worker.state, self._old_copy)

    @contextmanager
    def _paused(self, worker):
        worker.process.send_signal(signal.SIGSTOP)
        yield
        worker.process.send_signal(signal.SIGCONT)

    def kill(self):
        with self._killed():
            time.sleep(self.rng.random())

    def kill_at(self, *steps):
        self._spring("kill", *steps)

    def time_out_at(self, *steps):
        """The step succeeds, and its caller is told that it may not have."""
        self._spring("time-out", *steps)

    def terminate(self):
        self.recover()
        worker = self._any_worker()
        assert worker.stop(signal.SIGTERM) == 0, worker.log[-3000:]
        self.recover(without=[worker])

    def pause(self):
        with self._paused(worker := self._any_worker()):
            self.recover(without=[worker])

    def pause_at(self, step):
        """It wakes in the middle of a step, when its partitions have other owners."""
        [worker] = self._spring("pause", step)
        self.recover(without=[worker])
        worker.process.send_signal(signal.SIGCONT)

    def come_and_go_during_a_restore(self):
        self.recover()
        [restoring] = self._spring("hang", "downloading")
        leaving = self.rng.choice([worker for worker in self.workers if worker is not restoring])
        leaving.stop()
        assignments = restoring.log.count("this worker has")
        self.workers.remove(leaving)
        joining = self._add_worker()
        self.wait(lambda: "this worker has" in joining.log or restoring.log.count("this worker has") > assignments)
        self.traps.release("downloading")
        if "Traceback" in leaving.log:
            self.shop.wrong.append(f"{leaving.log_path} has a traceback")

    def empty_directory(self):
        with self._killed() as worker:
            shutil.rmtree(worker.state, ignore_errors=True)

    def stale_directory(self):
        with self._killed() as worker:
            shutil.rmtree(worker.state, ignore_errors=True)
            shutil.copytree(self._old_copy, worker.state)
        if self.rng.random() < 0.5:
            self.recover()
            self._copy_a_directory()

    def damaged_directory(self):
        with self._killed() as worker:
            for partition in worker.state.glob("*-[0-9]"):
                files = sorted(partition.iterdir())
                for file in self.rng.sample(files, min(2, len(files))):
                    damage(file, self.rng)

    def foreign_directory(self):
        self.recover()
        with self._killed() as worker:
            own = (worker.state / WORKER_MARK).read_text()
            (worker.state / WORKER_MARK).write_text(secrets.token_hex(8))
            assert worker.start().process.wait(PATIENCE_SECONDS) == 1
            eventually(lambda: "belongs to another model" in worker.log.splitlines()[-1])
            (worker.state / WORKER_MARK).write_text(own)

    def full_disk(self):
        self.recover()
        step = self.rng.choice(["folded", "committed", "counted", "run-written"])
        [worker] = self._spring("fill-disk", step)
        self.wait(lambda: "File too large" in worker.health())
        self.traps.release(step)

    def lose_a_broker(self):
        """Of three, the rest carry on. One alone is waited for."""
        self._wait_for_replicas()
        broker = self.rng.choice(self.brokers)
        broker.stop()
        if len(self.brokers) > 2:
            self.recover()
        else:
            self._outage_at = time.monotonic()
        broker.start()

    def kill_every_broker(self):
        self._wait_for_replicas()
        for broker in self.brokers:
            broker.stop()
        self._outage_at = time.monotonic()
        time.sleep(8 * self.rng.random())
        for broker in self.brokers:
            broker.start()

    def _wait_for_replicas(self):
        def are_in_sync():
            partitions = [part for topic in self.kafka.topics().values() for part in topic.partitions.values()]
            return all(len(partition.isrs) == len(self.brokers) for partition in partitions)

        self.wait(are_in_sync)

    def lose_disks_and_offsets(self):
        """All that is left is in topics that have been trimmed and compacted."""
        name = self.app.name
        self.wait(lambda: self.kafka.bounds(f"{name}-clicks")[0] and self.kafka.bounds(f"{name}-pairs")[0])
        self.wait(lambda: self.kafka.records(f"{name}-clicks-positions")[0].offset() > 0)
        for worker in self.workers:
            worker.stop()
            shutil.rmtree(worker.state, ignore_errors=True)

        def is_deleted():
            admin = Kafka(self.kafka.address).admin  # One that has seen the coordinator restart can wait for ever.
            with suppress(KafkaException):  # The killed workers count as members for a while.
                admin.delete_consumer_groups([name])[name].result(10)
            listed = admin.list_consumer_groups().result(10)
            return not listed.errors and name not in {group.group_id for group in listed.valid}

        eventually(is_deleted, PATIENCE_SECONDS)


def damage(file, rng):
    data = bytearray(file.read_bytes())
    how = rng.choice(["delete", "cut", "flip"]) if data else "delete"
    if how == "delete":
        file.unlink()
        return
    if how == "cut":
        del data[rng.randrange(len(data)) :]
    else:
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    file.write_bytes(data)


def deal(count, rng):
    """Every fault once, in random order, and then again."""
    faults = []
    while len(faults) < count:
        deck = [("kill_at", step) for step in (*COMMIT_STEPS, *SNAPSHOT_STEPS, *RESTORE_STEPS)]
        deck += [("pause_at", step) for step in rng.sample([*COMMIT_STEPS, *SNAPSHOT_STEPS, *RESTORE_STEPS], 4)]
        deck += [("time_out_at", step) for step in ("keyed", "sent", "committed", "named")]
        deck += [(f"{kind}_directory",) for kind in ("empty", "stale", "damaged", "foreign")]
        deck += [("kill",), ("terminate",), ("pause",), ("come_and_go_during_a_restore",), ("full_disk",)]
        deck += [("lose_a_broker",), ("kill_every_broker",), ("lose_disks_and_offsets",)]
        faults += rng.sample(deck, len(deck))
    return faults[:count]


@contextmanager
def own_cluster(directory, count):
    brokers = replicated_brokers(directory, count)
    try:
        for broker in brokers:
            broker.start()
        kafka = Kafka(",".join(broker.wait_until_up().address for broker in brokers))
        eventually(lambda: len(kafka.admin.list_topics(timeout=5).brokers) == count)
        yield kafka, brokers
    finally:
        for broker in brokers:
            broker.stop()


def run(chaos, faults, say=print):
    started = time.monotonic()
    for number, (name, *steps) in enumerate(faults, 1):
        say(f"{time.monotonic() - started:5.0f} s  fault {number}: {name.replace('_', ' ')} {', '.join(steps)}")
        getattr(chaos, name)(*steps)
        if chaos.rng.random() < 0.6:  # Else the next fault strikes while the workers are still recovering.
            chaos.recover()
    return chaos.finish()


def main():
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=100, metavar="N", help="default: 100")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), metavar="S", help="default: a new one")
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=3, help="default: 3")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    directory = Path(tempfile.mkdtemp(prefix="cooccur-chaos-"))
    print(f"Seed {options.seed}. Logs and state are in {directory}, and stay there if the run fails.", flush=True)
    warm_up()
    with own_cluster(directory, options.brokers) as cluster, Chaos(*cluster, directory, options.seed) as chaos:
        outcome = run(chaos, deal(options.faults, chaos.rng), lambda line: print(line, flush=True))
    print(*outcome.wrong[:20], sep="\n")
    print(
        f"Seed {options.seed}: after {options.faults} faults and {outcome.clicks:,} clicks, {outcome.differing_rows:,} "
        f"of {outcome.rows:,} rows differ from the recount. Meanwhile {outcome.answers.get(200, 0):,} answers and "
        f"{outcome.answers.get(503, 0):,} refusals were checked. Other failures: {len(outcome.wrong)}."
    )
    if outcome.differing_rows or outcome.wrong:
        sys.exit(1)
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
