"""What lasts as long as the process does, whether it leads or not."""

from reconcile.controller.events import EventRecorder
from reconcile.controller.gates import GateKeeper
from reconcile.controller.log import Log
from reconcile.controller.metrics import Metrics
from reconcile.controller.routines import Clock


class Process:
    def __init__(self, namespace: str | None) -> None:
        # The one that it watches, or None for all.
        self.namespace = namespace
        self.clock = Clock()
        self.log = Log()
        self.events = EventRecorder(self.clock, self.log)
        self.gates = GateKeeper(self.clock, self.events)
        self.metrics = Metrics()
