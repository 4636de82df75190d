"""Ports for servers that have to be told one before they start."""

import socket


def free_port():
    """A port on loopback that the system hands to no other test for about a minute.

    Closing a connection from the server's end leaves the port in TIME_WAIT. A server that names it can still listen.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]
