"""Every action's `code`, by how much it matters to people. A controller posts an Event for the first two."""

MILESTONES = frozenset(
    {
        *("SetCreated", "Adopted", "RolloutCompleted", "RolloutRetried", "CommandTaken"),
        *("GateOpened", "ServiceSwitched", "WeightSet", "Promoted"),
        *("MachineSetAside", "MachineTakenBack", "MachineRetired", "ReplicasRestored"),
        *("ChildCreated", "ChildUpdated", "ChildRestored", "ChildDeleted", "ReleaseCompleted"),
    }
)
FAILURES = frozenset({"ReleaseFailed", "RolloutAborted", "RolloutFailed", "RolledBack", "CommandRefused"})
ROUTINE = frozenset(
    {
        *("ScaledUp", "ScaledDown", "SetRefreshed", "SetPruned", "SetDeleted", "Released", "Relabelled"),
        *("StatusUpdated", "RevisionUpdated", "HashCollision", "FinalizerUpdated"),
        *("Paused", "Resumed", "Restarted", "ProgressRecorded", "RolloutCancelled"),
        *("GatePassed", "StepPassed", "RouteUpdated", "SetIdle", "SetInUse"),
        *("VersionStarted", "ImageResolved", "ImageTagged", "PodCreated"),
        *("NodeProtected", "NodeUnprotected", "MachineMarked", "ZoneAdded", "ZoneUpdated", "ZoneRemoved"),
        *("ChildKept", "ChildMarked", "FieldsClaimed", "GateFailed"),
    }
)
