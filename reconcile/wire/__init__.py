"""The edge: from what callers hold to frozen values, and from values to JSON and requests.

It knows how servers spell, default and check each kind. It knows nothing of rollouts: no size is decided
here. Reading goes in this order, one object at a time:

1. Take a source apart into *items*: text, a list, a client's object.        `sources/`
2. Tell each item's kind, and skip those that no plan reads.                 `kinds/catalogue`
3. Keep the fields that the kind needs, read them strictly, and check them.  `objects`, `kinds/`, `converter`
4. Where an object comes twice, keep the newer copy,                         `duplicates`
   or apply the manifest to the live one.                                    `apply_preview`

Take a dump with a Deployment at 5 replicas, its 2 ReplicaSets, 5 pods and a Role, and then a manifest of that
Deployment with a new image and no `replicas`. The Role is skipped, and each pod is cut down to its metadata
and a few facts of its status. The snapshot has one Deployment, with the new image and still 5 replicas.

On the way out, `requests` turns a plan into HTTP requests, and `dumping` writes what users store.
`templates/` says whether two pod templates would be the same once a server has stored them.
"""
