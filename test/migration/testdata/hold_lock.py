"""Takes /lock, then answers each line of input with the state of session and lock."""

import logging
import sys

from kazoo.client import KazooClient, KazooState
from kazoo.retry import KazooRetry

logging.basicConfig(level=logging.ERROR)
retry = {"max_tries": -1, "max_delay": 0.2, "ignore_expire": False}
client = KazooClient(sys.argv[1], timeout=120, connection_retry=KazooRetry(**retry), command_retry=KazooRetry(**retry))
states: list[str] = []
client.add_listener(states.append)
client.start(timeout=120)
lock = client.Lock("/lock", "holder")
lock.acquire()

for _ in sys.stdin:
    contenders = client.retry(lock.contenders)
    stat = client.retry(client.exists, f"/lock/{lock.node}")
    holds = contenders == ["holder"] and stat.ephemeralOwner == client.client_id[0]
    print(f"holds={holds} lost={KazooState.LOST in states} session={client.client_id[0]} node={lock.node} {stat}", flush=True)
