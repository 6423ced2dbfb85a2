"""What only DeploymentConfigs have: commands, an enqueue predicate, and conversion to a Deployment."""

from reconcile.openshift.commands import cancel, instantiate, retry, rollback
from reconcile.openshift.conversion import Conversion, Loss, to_deployment
from reconcile.openshift.enqueueing import Decision, should_enqueue, should_enqueue_for_stream

__all__ = [
    "Conversion",
    "Decision",
    "Loss",
    "cancel",
    "instantiate",
    "retry",
    "rollback",
    "should_enqueue",
    "should_enqueue_for_stream",
    "to_deployment",
]
