"""A timeline as text: one stacked bar for each moment, in characters that need no colour."""

from itertools import accumulate

from reconcile.simulation.inputs.argo import NOTE, ROLLOUT
from reconcile.simulation.timeline import Frame, Timeline, causes_of

_WIDTH = 36
_MOST_ROWS = 40
_SYMBOLS = {"old": "o", "new": "#", "unready": ".", "terminating": "x"}


def draw(timeline: Timeline) -> str:
    """The rollout as bars of old, new, unready and terminating pods against the floor and the cap."""
    frames = _worth_showing(timeline.frames)
    # A cap far beyond anything reached would squeeze the bars to nothing.
    most = max(1, timeline.peak_pods, *(min(frame.cap, 2 * timeline.peak_pods) for frame in frames))
    scale = min(3, _WIDTH // most) or _WIDTH / most
    width = round(most * scale)
    legend = "   ".join(f"{symbol} {name}" for name, symbol in _SYMBOLS.items())
    rows = [
        f"{legend}   [ floor   ] cap",
        "",
        f"{'time':>7}  {'':{width + 2}}   old  new  unready  terminating",
    ]
    step = ""
    for each in frames:
        if each.step not in (step, ""):
            rows.append(f"{'':9}{each.step}")
        step = each.step
        counts = f"{each.old:5}{each.new:5}{each.unready:9}{each.terminating:13}"
        rows.append(f"{_clock(each.at):>7}  {_bar(each, scale, width)} {counts}")
    return "\n".join([*rows, "", *_summary(timeline)])


def _worth_showing(frames: tuple[Frame, ...]) -> list[Frame]:
    """The first frame and the last of each moment, thinned evenly if there are many."""
    shown = list({frame.at: frame for frame in frames}.values())
    if shown[0] is not frames[0]:
        shown.insert(0, frames[0])
    step = max(1, (len(shown) - 1) / (_MOST_ROWS - 1))
    return [shown[round(row * step)] for row in range(min(len(shown), _MOST_ROWS))]


def _bar(frame: Frame, scale: float, width: int) -> str:
    bar = ""
    ends = accumulate(getattr(frame, name) for name in _SYMBOLS)
    for symbol, end in zip(_SYMBOLS.values(), ends, strict=True):
        bar = bar.ljust(round(end * scale), symbol)
    bar = bar.ljust(width)
    floor = round(frame.floor * scale)
    cap = round(frame.cap * scale)
    return f"{bar[:floor]}[{bar[floor:cap]}{']' if cap <= width else ' '}{bar[cap:]}"


def _summary(timeline: Timeline) -> list[str]:
    last = timeline.frames[-1]
    lines = [f"{timeline.outcome} after {_clock(timeline.duration)}"]
    lines += [f"  {cause}" for cause in causes_of(timeline)]
    lines.append(f"peak pods: {timeline.peak_pods}, terminating ones included (cap {last.cap})")
    lines.append(f"lowest availability: {timeline.lowest_available} (floor {last.floor})")
    if timeline.peak_cpu or timeline.peak_memory:
        cores = timeline.peak_cpu / 1000
        mebibytes = timeline.peak_memory / 2**20
        lines.append(f"peak requests: {cores:g} CPU, {mebibytes:,.0f} MiB")
    if any(each.kind == ROLLOUT for each in timeline.final.workloads):
        lines.append(NOTE)
    return lines


def _clock(seconds: int) -> str:
    minutes, seconds = divmod(seconds, 60)
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"
