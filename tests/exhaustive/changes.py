"""What a user, or bad luck, can do to a world. Each gives the world that follows, or None."""

import json

from reconcile import rollout
from tests.exhaustive.world import STARTING, Group, replaced, version_of
from tests.progressive import gateway


def edit(patch, policy, model, world):
    workload = model.changed(world.workload, json.dumps(patch))
    return world._replace(workload=workload, policy=model.number(policy) if policy else world.policy)


def abort(model, world):
    return model.controlled(world, rollout.abort)


def sicken(version, model, world):
    """Its pods fail, and no new one comes up."""
    groups = [
        Group(number, tuple((STARTING, labels) for _, labels in members))
        if version_of(model.values[number]) == version
        else Group(number, members)
        for number, members in world.groups
    ]
    return world._replace(groups=tuple(groups), sick=version)


def delete_set(version, model, world):
    kept = tuple(group for group in world.groups if version_of(model.values[group.set]) != version)
    return None if kept == world.groups else world._replace(groups=kept)


def delete_service(name, model, world):
    """It is made again from its manifest, at any later moment."""
    position = [model.values[each].name for each in world.hooks].index(name)
    return world._replace(hooks=replaced(world.hooks, position, None), missing=name)


def reset_weights(model, world):
    return _change_route(lambda _: gateway.RESET, model, world)


def refuse_route(model, world):
    """The gateway keeps the weight that it had, and may accept the route at any later moment."""
    return _change_route(lambda route: gateway.verdict_on(route, "no such listener"), model, world)


def _change_route(patch_for, model, world):
    position = [model.values[each].name for each in world.hooks].index("route")
    number = world.hooks[position]
    changed = model.changed(number, json.dumps(patch_for(model.values[number])))
    return None if changed == number else world._replace(hooks=replaced(world.hooks, position, changed))
