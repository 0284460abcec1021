"""Contends for kazoo's lock from every server named in the arguments, until its input ends.

At each line of input it waits until every worker has held the lock again, and prints "progress".
"""

import os
import sys
import threading
import time
import traceback

from kazoo.client import KazooClient

FOREVER = {"max_tries": -1, "delay": 0.05, "max_delay": 0.2, "ignore_expire": False}

inside = threading.Lock()
stopping = threading.Event()
tickets: list[int] = []


class Worker(threading.Thread):
    def __init__(self, hosts: str) -> None:
        super().__init__()
        self.holds = 0
        self.client = KazooClient(hosts, timeout=40, connection_retry=FOREVER, command_retry=FOREVER)
        self.client.start(timeout=120)
        self.client.ensure_path("/counter")

    def run(self) -> None:
        session = self.client.client_id
        lock = self.client.Lock("/lock")
        while not stopping.is_set():
            with lock:
                self.hold(int(lock.node[-10:]))
            assert self.client.client_id in (session, None), "the session expired"
        self.client.stop()

    def hold(self, ticket: int) -> None:
        assert inside.acquire(blocking=False), "two workers hold the lock"
        assert not tickets or ticket > tickets[-1], f"ticket {ticket} came after {tickets[-1]}"
        count = int(self.client.retry(self.client.get, "/counter")[0] or 0)
        assert count == len(tickets), f"the counter is {count} after {len(tickets)} holds"
        time.sleep(0.002)
        self.client.retry(self.client.set, "/counter", b"%d" % (count + 1))
        tickets.append(ticket)
        self.holds += 1
        inside.release()


def fail(failure: threading.ExceptHookArgs) -> None:
    traceback.print_exception(failure.exc_value)
    os._exit(1)


def main() -> None:
    threading.excepthook = fail
    servers = sys.argv[1:]
    # One worker stays with each server, and as many move their sessions between servers.
    workers = [Worker(hosts) for hosts in servers + [",".join(servers)] * len(servers)]
    for worker in workers:
        worker.start()
    for _ in sys.stdin:
        goals = [worker.holds + 3 for worker in workers]
        while any(worker.holds < goal for worker, goal in zip(workers, goals)):
            time.sleep(0.01)
        print("progress")
    stopping.set()
    for worker in workers:
        worker.join()
    print(len(tickets), "holds")


main()
