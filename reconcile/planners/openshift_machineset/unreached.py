"""What a template has that its machines lack, and that is no reason to replace them.

Other controllers write labels, annotations, taints and hooks on Machines, and a running node updates its own
system. So such a change reaches only machines that are made later, and whoever made it must be told.
"""

from collections.abc import Iterator, Sequence

from reconcile import waits
from reconcile.model.openshift_machineset import OpenShiftMachineTemplate
from reconcile.planners.openshift_machineset.health import MachineHealth
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet
from reconcile.planners.openshift_machineset.protection import has_note
from reconcile.planners.openshift_machineset.provider_spec import differing_boot_image


def only_new_machines(observed: ObservedMachineSet) -> waits.OnlyNewMachines | None:
    template = observed.machine_set.spec.template
    replaced = {each.name for each in observed.to_replace + observed.altered}
    lacking = {
        each.name: paths
        for each in observed.members
        if each.name not in replaced and (paths := list(_lacking(template, each, observed.settings.ignored)))
    }
    fields = tuple(dict.fromkeys(path for paths in lacking.values() for path in paths))
    if not lacking:
        return None
    return waits.OnlyNewMachines(fields, tuple(sorted(lacking)))


def _lacking(
    template: OpenShiftMachineTemplate, member: MachineHealth, ignored: Sequence[str]
) -> Iterator[str]:
    machine = member.machine
    if not template.metadata.labels.items() <= machine.metadata.labels.items():
        yield "metadata.labels"
    if not template.metadata.annotations.items() <= machine.metadata.annotations.items():
        yield "metadata.annotations"
    if template.spec == machine.spec:
        return
    wanted = template.spec.extra.thaw()
    found = machine.spec.extra.thaw()
    if has_note(member):  # It differs there only until its protection is undone.
        wanted.pop("metadata", None)
    for field in ("metadata", "taints", "lifecycleHooks"):
        if not _is_within(wanted.get(field), found.get(field)):
            yield f"spec.{field}"
    images = differing_boot_image(
        template.spec.provider_spec.value, machine.spec.provider_spec.value, ignored
    )
    yield from (f"spec.providerSpec.value.{path}" for path in (*images, *member.outdated_in))


def _is_within(wanted: object, found: object) -> bool:
    """Whether the machine has all of this. It may have more, and in another order."""
    if isinstance(wanted, dict):
        # A taint's empty value is not stored.
        others = {"value": "", **found} if isinstance(found, dict) else {}
        return all(_is_within(value, others.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list):
        items = found if isinstance(found, list) else []
        return all(any(_is_within(each, item) for item in items) for each in wanted)
    return wanted is None or wanted == found
