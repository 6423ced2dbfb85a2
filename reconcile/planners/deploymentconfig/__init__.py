"""The planner for OpenShift DeploymentConfigs. Start at `planner.py`.

It knows the config, its ReplicationControllers (`rc`), their hook and deployer pods, the ImageStreams in the
index, the time and the policy. A config has one rc for each *version*, whose annotations hold that rollout's
progress. The *latest* rc is the newest version's, and the *active* one is the last that completed.

OpenShift splits the work between a controller and a deployer pod for each rollout. These plans do both jobs,
unless the policy or the strategy leaves the second to a pod. The first of these that applies ends a plan:

1. An image trigger's tag points to a new image: put that in the template.   `triggers`
2. The config is being deleted or is paused: start nothing.
3. A command or a trigger calls for a new version: raise `latestVersion`.    `commands`, `triggers`
4. The latest version has no rc: cancel older rollouts, then make it.        `replication_controllers`
5. Its rollout is unfinished: follow its deployer pod,                       `deployer`
   or carry it out: pre hook, scaling, post hook.                            `phases`, `rolling`, `recreate`
6. It is finished: give the active rc every replica, and prune.              `replication_controllers`

So a config of 2 replicas at version 1, given a new image, first gets `latestVersion: 2`, and then the rc
`web-2` at 0. With a maxSurge of 1, `web-1` and `web-2` go 2/1, 1/1, 1/2 and 0/2, and `web-2` is marked
Complete. Had it failed, `web-1` would still be the active one, and rule 6 would scale that back to 2.
"""

from reconcile.planners.deploymentconfig import operations, planner
from reconcile.planners.interface import Planner

PLANNER = Planner(
    plan=planner.plan,
    overview=operations.overview,
    status=operations.status,
    history=operations.history,
    undo=operations.undo,
    restart=operations.restart,
    scale_of=operations.scale_of,
    cannot_hold=operations.cannot_hold,
    cannot_take_steps=lambda _: "is for Deployments and custom kinds: a DeploymentConfig has holdAt",
)
