"""Many workloads at once: incrementally from watch events, or in shards on an executor."""

from reconcile.fleet.incremental import Fleet
from reconcile.fleet.shards import plan_shards, shard

__all__ = ["Fleet", "plan_shards", "shard"]
