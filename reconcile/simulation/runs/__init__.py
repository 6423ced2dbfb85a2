"""What moves in a simulation. The `loop` keeps the clock, and advances each `workload`, `job` and `release`.

A workload's run plans, applies the plan, has its `gates` answered, and records `frames`.
"""
