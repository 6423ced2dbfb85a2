"""A controller's whole loop, without I/O. Start at `loop.py`.

A `Controller` is told the time and what the server answered, and says which HTTP calls to make. A *driver*
makes them, with any client, and only moves bytes.

Each thing that a controller does is a *routine*: a generator that yields a call and is sent the reply, or
yields a time and goes on then. So each reads from top to bottom, as if it did its own I/O.

    routine      there is one                     it                                     files
    election     for each process, or each Lease  takes the Leases, and renews them      `election`, `lease`
    reflector    for each kind, while it leads    lists by pages, and then watches       `reflector`, `cache`
    worker       for up to 32 workloads at once   plans, sends, and tells what failed    `worker`, `sending`
    recorder     for up to 2 Events at once       posts one, and does not try again      `events`

    server --> reflector --> cache --> work queue --> worker --> server
                                                        '--> gates, Events, conditions, metrics

A process that becomes the `leader` starts with an empty cache, so it plans from no view that misses the
writes of the leader before it. Three rules let it run for a year:

1. Nothing that one object holds stops another. Whatever reads the server's data is behind a barrier.
2. A step does as much as its `budget` allows, and then asks for the next, so the Leases are renewed in time.
3. What repeats slows down: a failure (`backoff`), a write that somebody undoes (`repeats`), and a `log` line.
"""

from reconcile.controller.calls import Call
from reconcile.controller.loop import Controller, Step
from reconcile.controller.manifests import crd, role

__all__ = ["Call", "Controller", "Step", "crd", "role"]
