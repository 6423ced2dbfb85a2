"""Releases: several objects of one parent that roll out in order. Start at `planning.py`.

A release plans only the parent. Its children are ordinary objects, rolled by whatever controls them, so it
works beside Kubernetes' own controllers. It keeps no record of its own, and each plan asks afresh:

1. What should each child be?                                     `stages`
2. Is it that, or must it be written?                             `children`
3. Is it done, or has it failed?                                  `progress`
4. Whose turn is it, what can go, and what does the parent say?   `planning`
5. May the canaries of a stage go on together?                    `lockstep`

With a Job in one stage, and zones a and b in the next with `at_once=1`, a new version goes like this:

    Job        a          b          the plan
    missing    outdated   outdated   create the Job, whose name has the manifest's digest
    running    outdated   outdated   wait
    complete   outdated   outdated   apply a
    complete   done       outdated   apply b
    complete   done       done       delete the Job of the version before, and say Ready
"""

from reconcile.releases.planning import plan_release
from reconcile.releases.stages import Stage

__all__ = ["Stage", "plan_release"]
