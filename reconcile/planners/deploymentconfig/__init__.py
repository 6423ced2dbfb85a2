"""The planner for OpenShift DeploymentConfigs."""
