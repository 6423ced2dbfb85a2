"""The planner for Deployments, and for custom kinds that roll out as they do."""
