"""`check`. It runs the workloads that manifests would change, and searches each timeline for `findings`.

Start at `verdicts.py`. `budgets` follows the PodDisruptionBudgets meanwhile.
"""
