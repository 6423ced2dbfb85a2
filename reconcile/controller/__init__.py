"""A controller's whole loop, without I/O. Start at `loop.py`.

A `Controller` is told the time and what the server answered, and says which HTTP calls to make. A *driver*
makes them, with any client, and only moves bytes.

Each thing that a controller does is a *routine*: a generator that yields a call and is sent the reply, or
yields a time and goes on then. So each reads from top to bottom, as if it did its own I/O.

    routine            there is one                     it                                     file
    keep the lease     for each process                 takes and renews a Lease               `lease`
    follow a kind      for each kind, while it leads    lists by pages, and then watches       `watching`
    serve a workload   for up to 32 at once             sends a plan, and reports what failed  `sending`
    post an Event      for each milestone               tries once                             `reporting`

`turns` picks the workload that is served next. `trimming` cuts what no plan reads out of a reply.

A process that becomes the leader starts with an empty cache, so it plans from no view that misses the writes
of the leader before it.
"""

from reconcile.controller.calls import Call
from reconcile.controller.loop import Controller, Step
from reconcile.controller.manifests import crd, role

__all__ = ["Call", "Controller", "Step", "crd", "role"]
