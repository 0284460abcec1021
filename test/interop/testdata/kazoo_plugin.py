"""A pytest plugin that runs kazoo's own tests on servers that the Go test has started."""

import http.client
import os
import socket
import sys
from typing import Any

import kazoo.testing.harness

CONTROL = os.environ["INTEROP_CONTROL"]
ADDRESSES = os.environ["INTEROP_SERVERS"].split(",")


class Server:
    """What the tests use of kazoo's ManagedZooKeeper."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.address = ADDRESSES[index]
        self.running = True

    def stop(self) -> None:
        control(f"/stop/{self.index}")
        self.running = False

    def run(self) -> None:
        control(f"/run/{self.index}")
        self.running = True


class Cluster(list[Server]):
    """What the tests use of kazoo's ZookeeperCluster."""

    def start(self) -> None:
        for server in self:
            server.run()


def control(path: str) -> None:
    connection = http.client.HTTPConnection(CONTROL)
    try:
        connection.request("POST", path)
        response = connection.getresponse()
        if response.status != 200:
            raise RuntimeError(response.read().decode())
    finally:
        connection.close()


def confine(event: str, args: tuple[Any, ...]) -> None:
    """Some tests expect a name not to resolve, or a port to be closed. Make it so on any machine."""
    if event == "socket.getaddrinfo" and not str(args[0]).startswith("127."):
        raise socket.gaierror(socket.EAI_NONAME, "only loopback addresses resolve")
    if event == "socket.connect" and "%s:%d" % args[1][:2] not in (CONTROL, *ADDRESSES):
        raise ConnectionRefusedError("not a server of this test")


def pytest_configure() -> None:
    cluster = Cluster(Server(index) for index in range(len(ADDRESSES)))
    kazoo.testing.harness.get_global_cluster = lambda: cluster
    sys.addaudithook(confine)


def pytest_runtest_setup() -> None:
    """The test before may have left servers starting up."""
    control("/serving")
