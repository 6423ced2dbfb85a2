"""Releases: several objects of one parent that roll out in order. Start at `planning.py`.

A release plans only the parent. Its children are ordinary objects, rolled by whatever controls them, so it
works beside Kubernetes' own controllers. With a Job in one stage, and zones a and b in the next with
`at_once=1`, a new version goes like this:

    Job        a          b          the plan
    missing    outdated   outdated   create the Job, whose name has the manifest's digest
    running    outdated   outdated   wait
    complete   outdated   outdated   apply a
    complete   done       outdated   apply b
    complete   done       done       delete the Job of the version before, and say Ready

That is a good day. Five rules are for the others:

    1. A child is what we wrote.                          `children`, `meaning`, `drift`, `writing`
    2. Order holds back new versions, and nothing else.   `outcome`, `order`, `lockstep`, `immutable`
    3. No news is not good news.                          `progress`, `readiness`
    4. Deleting comes last, and spares what is in use.    `pruning`, `jobs`
    5. People can steer, and see why.                     `gates`, `finalizer`, `operations`, `causes`

A plan first turns the caller's `stages` into `manifests`, and puts each beside its live object (`observed`).
What the children cannot tell, such as which gates have passed, is in the parent's `record`. That is written
before any child, so any prefix of a plan is safe.
"""

from reconcile.releases.planning import plan_release
from reconcile.releases.stages import Stage

__all__ = ["Stage", "plan_release"]
