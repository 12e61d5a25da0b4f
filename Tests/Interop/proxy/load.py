"""Steady signed load."""

import itertools
import threading
from collections import Counter

from harness import HTTP1, Request, eventually

from .frames import Frames


class Load:
    """Clients of both HTTP versions that send signed POSTs back to back and never retry one.

    `outcomes` maps each request's target to its outcome, or to the error that met it. A client reconnects when it is
    told to or has failed, and stops when it cannot.
    """

    def __init__(self, gateway, key, clients=4):
        self.gateway, self.key = gateway, key
        self.outcomes, self.connections = {}, []
        self.numbers = itertools.count()
        self.stopping = threading.Event()
        kinds = [HTTP1, Frames] * (clients // 2)
        self.threads = [threading.Thread(target=self.run, args=[kind], daemon=True) for kind in kinds]
        for thread in self.threads:
            thread.start()
        eventually(lambda: len(self.connections) >= clients, "the clients to connect")
        self.wait_for(20)

    def run(self, kind):
        while not self.stopping.is_set():
            try:
                client = self.gateway.connect(kind)
            except OSError:
                return
            with client:
                self.connections.append(kind)
                while not self.stopping.is_set() and self.send_one(client):
                    pass

    def send_one(self, client):
        request = self.gateway.sign(Request("POST", f"/pay/{next(self.numbers)}", body=b"{}"), self.key)
        try:
            response = client.send(request)
        except (OSError, EOFError) as error:
            self.outcomes[request.target] = repr(error)
            return False
        self.outcomes[request.target] = response.outcome
        return response.header("connection") != "close" and not getattr(client, "goaways", None)

    def wait_for(self, more):
        goal = len(self.outcomes) + more
        eventually(lambda: len(self.outcomes) >= goal, f"{more} more answers")

    def close(self):
        self.stopping.set()
        for thread in self.threads:
            thread.join()

    def finish(self):
        """Stops, and returns how often each outcome came."""
        self.close()
        return Counter(self.outcomes.values())
