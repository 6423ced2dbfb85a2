"""A driver that a test moves by hand, with a clock of its own."""

from datetime import timedelta

from reconcile.controller import Controller
from reconcile.testing import NOON
from tests.controller.server import Server, address_of


class Watch:
    def __init__(self, call):
        self.plural, _, _, query = address_of(call)
        self.version, self.unsent, self.is_ending = int(query["resourceVersion"]), b"", False


class Process:
    def __init__(self, server=None, kinds=("Deployment",), identity="one", now=NOON, **options):
        self.server, self.now = server or Server(), now
        self.controller = Controller(kinds, **{"identity": identity, "namespace": "default", **options})
        self.pending, self.watches, self.made, self.gates, self.log = [], {}, [], [], []
        # A test may take from `gates`. These two keep all.
        self.handed_out, self.closed = [], []
        self.work = None
        # It may answer a call in the server's place.
        self.intercept = lambda call: None

    def step(self):
        self.work = self.controller.step(now=self.now)
        self.pending += self.work.calls
        self.made += [(self.now, call) for call in self.work.calls]
        self.gates += self.work.gates
        self.handed_out += self.work.gates
        self.closed += self.work.closed_gates
        self.log += [line for _, line in self.work.log]

    def complete(self, call, answer=None):
        self.pending.remove(call)
        answer = answer or self.intercept(call)
        if call.is_watch and not answer:
            self.watches[call] = Watch(call)
        else:
            self.controller.finished(call, *(answer or self.server.serve(call)))
        self.step()

    def stream(self, call, most=None):
        watch = self.watches[call]
        if not (watch.unsent or watch.is_ending):
            watch.unsent, watch.is_ending = self.server.since(watch.plural, watch.version)
            watch.version = self.server.version
        piece = watch.unsent[:most]
        watch.unsent = watch.unsent[len(piece) :]
        if piece and not self.controller.received(call, piece):
            self.cut(call, 200)
        elif piece:
            self.step()

    def cut(self, call, status=0):
        del self.watches[call]
        self.controller.finished(call, status)
        self.step()

    def serve_all(self):
        while self.pending:
            self.complete(self.pending[0])
        for call in list(self.watches):
            self.stream(call)

    def pass_time(self, seconds):
        """It steps only when it has asked to."""
        self.now += timedelta(seconds=seconds)
        if self.work is None or (self.work.wake_at and self.work.wake_at <= self.now):
            self.step()

    def run(self, seconds):
        for _ in range(int(seconds * 4)):
            self.pass_time(0.25)
            self.serve_all()
            self.server.run_sets()
        return self

    def times_of(self, method, plural):
        """The seconds at which it made such calls."""
        chosen = [at for at, call in self.made if (call.method, address_of(call)[0]) == (method, plural)]
        return [(at - chosen[0]).total_seconds() for at in chosen]
