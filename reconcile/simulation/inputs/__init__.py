"""What a simulation starts from. An `inventory` reads the input, and a `proposal` has it before and after
the manifests. `argo` reads a Rollout as a workload, `classes` keeps what pods can name of the cluster, and
`gaps` finds what a dump lacks of a release.
"""
