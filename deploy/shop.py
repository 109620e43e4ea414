"""usage: shop.py BROKER TOPIC

Produce the demo shop's clicks as JSON: a past week of them, and then a steady trickle. The topic is made if it is new.
"""

import asyncio
import json
import logging
import secrets
import sys

from aiokafka import AIOKafkaProducer

from stream_app.engine.demo import TICK_SECONDS, Visitors
from stream_app.errors import CooccurError
from stream_app.kafka.admin import Admin
from stream_app.kafka.connection import Connection
from stream_app.kafka.feeder import explained


async def trade(broker: str, topic: str) -> None:
    connection = Connection.to(broker)
    with explained(connection):
        await connection.check()
        async with Admin(connection) as admin:
            await admin.create({topic: {}}, partitions=2)
        visitors = Visitors(prefix=secrets.token_hex(4))  # so that a restart brings new users
        async with AIOKafkaProducer(**connection.arguments, linger_ms=50) as producer:
            print(f"Producing a made-up shop's clicks to {topic} at {broker}; Ctrl-C stops it.", flush=True)
            clicks = visitors.of_the_past_week()
            while True:
                values = (
                    json.dumps({"user": user, "item": item, "time": time // 10**6}) for user, item, time in clicks
                )
                await asyncio.gather(*[await producer.send(topic, value.encode()) for value in values])
                await asyncio.sleep(TICK_SECONDS)
                clicks = visitors.of_this_tick()


if len(sys.argv) != 3:
    sys.exit(__doc__)
logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
try:
    asyncio.run(trade(*sys.argv[1:]))
except CooccurError as error:
    sys.exit(f"Error: {error}")
except KeyboardInterrupt:
    pass
