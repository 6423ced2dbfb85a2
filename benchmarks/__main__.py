"""Measure planning and reading: python -m benchmarks"""

import argparse
import os
import platform
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks import measures
from benchmarks.controller import real_controller
from benchmarks.fleets import KINDS
from tests.live.control_plane import HOW_TO_INSTALL, find_programs

STARTED = time.monotonic()


def measured(function, *arguments, **options):
    """Run one measure in a fresh process, so that none inherits another's heap."""
    described = " ".join([function.__name__, *map(str, arguments), *(f"{k}={v}" for k, v in options.items())])
    print(f"[{time.monotonic() - STARTED:4.0f} s] {described}", end=" ", file=sys.stderr, flush=True)
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        result = pool.submit(function, *arguments, **options).result()
    print(f"-> {result}", file=sys.stderr, flush=True)
    return result


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print("\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines), end="\n\n", flush=True)


def against_the_controller(small, crowd):
    theirs = [measured(real_controller, small, 10), measured(real_controller, crowd, crowd)]
    ours = [measured(measures.best_pass, small), measured(measures.best_pass, crowd, per_namespace=crowd)]
    rows = [
        [f"{n:,}", f"{them:.0f}", f"{us:.1f}", f"{them / us:.1f}x"]
        for n, them, us in zip((10, crowd), theirs, ours, strict=True)
    ]
    table(["Deployments in a namespace", "Controller, µs", "`plan_all`, µs", "Faster by"], rows)
    return theirs[0]


def by_size(sizes):
    times = {
        (kind, rolling): measured(
            measures.planning, *({"count": size, "kind": kind, "rolling": rolling} for size in sizes)
        )
        for kind in KINDS
        for rolling in (0, 0.1)
    }
    rows = [
        [kind, f"{rolling:.0%}", *(f"{each:.1f}" for each in row), f"{row[-1] / row[0]:.2f}x"]
        for (kind, rolling), row in times.items()
    ]
    table(["Kind", "In mid-rollout", *(f"{size:,}" for size in sizes), "Largest against smallest"], rows)
    return times


def by_kind(count):
    rows = []
    for kind in KINDS:
        size, parsing, loading = measured(measures.parsing_and_loading, count, kind)
        settled, rolling = measured(
            measures.planning, *({"count": count, "kind": kind, "rolling": share} for share in (0, 1))
        )
        rows.append(
            [
                kind,
                f"{size / 1000:.0f}",
                f"{parsing:.0f}",
                f"{loading:.0f} ({loading / parsing:.2f}x)",
                f"{settled:.1f}",
                f"{rolling:.1f} ({rolling / settled:.1f}x)",
            ]
        )
    table(["Kind", "kB", "`json.loads`, µs", "`load`, µs", "Settled, µs", "In mid-rollout, µs"], rows)


def by_growth(small, crowd, large):
    spread, crowded = ({"count": crowd, "per_namespace": n, "orphans": True} for n in (10, crowd))
    pairs = {
        f"A plan among orphans, 10 and {crowd:,} a namespace, µs": measured(
            measures.planning, spread, crowded
        ),
        f"One event and its plan, {small:,} and {large:,} workloads, µs": measured(
            measures.one_event, small, large
        ),
        f"Relisting a namespace, among {small // 10:,} and {small:,}, µs": measured(
            measures.one_relist, small // 10, small
        ),
        f"A blue-green plan, among {small // 10:,} and {small:,} old sets, ms": measured(
            measures.among_old_sets, small // 10, small
        ),
        f"All plans of a pool of {small // 10:,} and {small:,} MachineSets, ms": measured(
            measures.one_pool, small // 10, small
        ),
        f"`reconcile simulate`, {small // 4:,} and {small:,} workloads, s": measured(
            measures.simulate_seconds, small // 4, small
        ),
        f"`reconcile check`, {small // 4:,} and {small * 5 // 4:,} changes, s": measured(
            measures.check_seconds, small // 4, small * 5 // 4
        ),
        f"A settled release of {small // 100:,} and {small:,} children, ms": measured(
            measures.settled_release, small // 100, small
        ),
    }
    rows = [[what, f"{few:.3g}", f"{many:.3g}", f"{many / few:.2f}x"] for what, (few, many) in pairs.items()]
    table(["What", "Smaller", "Larger", "Ratio"], rows)


def in_mid_rollout(count):
    canary, machines = measured(measures.in_mid_rollout, count)
    table(["A canary at its gate, µs", "An OpenShift MachineSet, µs"], [[f"{canary:.0f}", f"{machines:.0f}"]])


def from_bytes(small, limit):
    slower, larger = measured(measures.against_parsing, small)
    slower_managed, larger_managed = measured(measures.against_parsing, small, managed=True)
    parsed, held = (measured(measures.megabytes_held, limit, loaded=loaded) for loaded in (False, True))
    (megabytes, seconds), (_, uncollected) = (
        measured(measures.bytes_to_plans_seconds, limit, collecting=collecting)
        for collecting in (True, False)
    )
    rows = [
        ["Bytes to plans, against `json.loads` with the collector off", f"{slower:.2f}x"],
        ["Its peak memory, beyond the bytes", f"{larger:.2f}x"],
        ["The same two, with `managedFields`", f"{slower_managed:.2f}x and {larger_managed:.2f}x"],
        [f"{limit * 10:,} pods, from {megabytes:,.0f} MB of JSON to {limit:,} plans", f"{seconds:.1f} s"],
        ["The same under `gc.disable()`", f"{uncollected:.1f} s"],
        ["Their snapshot, against their parsed JSON", f"{held:,.0f} against {parsed:,.0f} MB"],
    ]
    table(["What", "Measured"], rows)


def on_executors(count):
    rows = [
        [name, *(f"{each:.2f}" for each in row)]
        for name, row in measured(measures.executors_seconds, count).items()
    ]
    table([f"{count:,} Deployments", "From parsed objects, s", "From JSON text, s"], rows)


def draw_chart(path, sizes, times, controller):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(controller, color="black", label="Kubernetes' controller, settled")
    for (kind, rolling), row in times.items():
        label = f"{kind}, {'10% rolling' if rolling else 'settled'}"
        axes.plot(sizes, row, "o--" if rolling else "o-", color=f"C{KINDS.index(kind)}", label=label)
    axes.set(xscale="log", xlabel="Workloads in the fleet", ylabel="µs to plan one workload", ylim=(0, None))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny fleets, only to see that it runs")
    parser.add_argument("--chart", help="a file for a chart of the time by the size of the fleet")
    arguments = parser.parse_args()
    if not find_programs():
        parser.error(HOW_TO_INSTALL)
    sizes, crowd, limit, sharded = (
        ([100, 200], 50, 200, 80) if arguments.quick else ([1000, 10_000, 100_000], 2000, 15_000, 4000)
    )
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    controller = against_the_controller(sizes[0], crowd)
    times = by_size(sizes)
    if arguments.chart:
        draw_chart(arguments.chart, sizes, times, controller)
    by_kind(sizes[0])
    in_mid_rollout(sizes[0])
    by_growth(sizes[0], crowd, sizes[-1])
    from_bytes(sizes[0], limit)
    on_executors(sharded)


if __name__ == "__main__":
    main()
