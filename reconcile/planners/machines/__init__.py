"""The planner for Cluster API MachineDeployments."""
