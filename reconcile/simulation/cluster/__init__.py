"""The model cluster. `sets` plays the set controllers and the kubelet, and `gateway` accepts routes.

Each kind's `members` say what its pods or machines look like. All runs share one `world`.
"""
