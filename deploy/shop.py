"""usage: shop.py BROKER TOPIC

Produce the demo shop's clicks as JSON: a past week of them, and then a steady trickle.
"""

import asyncio
import json
import secrets
import sys

from aiokafka import AIOKafkaProducer

from stream_app.engine.demo import TICK_SECONDS, Visitors


async def trade(broker: str, topic: str) -> None:
    visitors = Visitors(prefix=secrets.token_hex(4))  # so that a restart brings new users
    async with AIOKafkaProducer(bootstrap_servers=broker, linger_ms=50) as producer:
        clicks = visitors.of_the_past_week()
        while True:
            for user, item, time in clicks:
                await producer.send(topic, json.dumps({"user": user, "item": item, "time": time // 10**6}).encode())
            await asyncio.sleep(TICK_SECONDS)
            clicks = visitors.of_this_tick()


if len(sys.argv) != 3:
    sys.exit(__doc__)
asyncio.run(trade(*sys.argv[1:]))
