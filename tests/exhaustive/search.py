"""Breadth-first search through every order of events, so that the first violation has the shortest trace."""

import gc
from collections import deque
from functools import cache
from typing import NamedTuple

from reconcile import rollout
from tests.exhaustive.invariants import ALL, Invariants
from tests.exhaustive.world import READY, STARTING, TERMINATING, Model, count, version_of
from tests.limits import strategy_of

SWITCH = "switch"


class Outbox(NamedTuple):
    """Requests planned from an earlier view, up to the first that the server would by now refuse."""

    requests: tuple
    seen: "Seen"
    is_sending: bool


class Seen(NamedTuple):
    workload: int
    policy: int


class Result(NamedTuple):
    states: int
    violation: str | None = None
    trace: str = ""

    def __str__(self):
        return f"{self.violation}\n{self.trace}" if self.violation else f"{self.states:,} states"


def explore(scenario, *, checked=ALL, **options):
    gc.disable()  # A search keeps all that it makes, so collecting would only cost time.
    try:
        # OnDelete never looks at availability, so there every machine may as well be ready.
        born_as = READY if strategy_of(scenario.snapshot.workloads[0])[0] == "OnDelete" else STARTING
        return Search(
            scenario, Model(lingering=scenario.lingering, born_as=born_as, **options), checked
        ).run()
    finally:
        gc.enable()


class Search:
    def __init__(self, scenario, model, checked):
        self.model, self.invariants, self.checked = model, Invariants(model, checked), checked
        self.changes = scenario.changes
        self.worlds, self._numbers = [], {}
        self.start = self.number(model.world_of(scenario.snapshot, scenario.policy, changes=1))
        for name in ("steps", "send", "touched", "is_guarded"):
            setattr(self, name, cache(getattr(self, name)))

    def number(self, world):
        if (number := self._numbers.setdefault(world, len(self.worlds))) == len(self.worlds):
            self.worlds.append(world)
        return number

    def run(self):
        first = (self.start, None)
        parents, queue = {first: None}, deque([first])
        while queue:
            state = queue.popleft()
            for label, following, violation in self.successors(*state):
                if violation:
                    return Result(len(parents), violation, self.trace(parents, state, (label, following)))
                if following not in parents:
                    parents[following] = state, label
                    queue.append(following)
        if "settles" in self.checked and (stuck := self.cannot_settle(parents)):
            return Result(
                len(parents), "settles: from here no order of events does", self.trace(parents, stuck)
            )
        return Result(len(parents))

    def successors(self, world, outbox):
        for label, after, violation, by in self.steps(world):
            if outbox is None:
                yield label, (after, None), violation
                continue
            # The requests of two plans never alternate. And no planner can answer for a set that is deleted
            # between a guard and the write that it guards.
            loses_a_set = len(self.worlds[after].groups) < len(self.worlds[world].groups)
            if outbox.is_sending and (by == "planner" or loses_a_set):
                continue
            if left := self.surviving(outbox, world, after):
                yield label, (after, left), violation
        if outbox is None:
            if requests := self.model.plan(self.worlds[world])[0]:
                yield (
                    ("a plan is made, and held back",),
                    (world, self.outbox(requests, self.seen(world), False)),
                    None,
                )
        elif sent := self.send(world, outbox.requests[0], outbox.seen):
            label, (after, violation) = ("the held plan sends", outbox.requests[0]), sent
            # No write to a Service can also check the sets. So a switch is judged as of the plan's first
            # request, and not by what others did after its guards had passed.
            if not outbox.is_sending:
                violation = violation or self.early_switch(after, outbox)
            elif violation and violation.startswith(SWITCH):
                violation = None
            yield label, (after, None), violation
            yield label, (after, self.outbox(outbox.requests[1:], outbox.seen, True)), violation

    def early_switch(self, world, outbox):
        for request in outbox.requests[1:] if self.worlds[world].hooks else ():
            if not (sent := self.send(world, request, outbox.seen)):
                break
            world, violation = sent
            if violation and violation.startswith(SWITCH):
                return violation
        return None

    def outbox(self, requests, seen, is_sending):
        return Outbox(requests, seen, is_sending) if requests else None

    def seen(self, number):
        return Seen(self.worlds[number].workload, self.worlds[number].policy)

    def steps(self, number):
        """All that can follow a world without a held plan: label, next world, violation and who acted."""
        world, steps = self.worlds[number], []
        requests, _, wake_at = self.model.plan(world)
        after = number
        for sent, request in enumerate(requests, 1):
            before = after
            after, violation = self.send(before, request, self.seen(number)) or (
                after,
                "a fresh plan is refused",
            )
            if after != before or violation:
                steps.append((("a fresh plan sends", *requests[:sent]), after, violation, "planner"))
        for label, following in self.model.cluster_steps(world):
            steps.append((label, self.number(following), self.invariants.of_world(following), "cluster"))
        for gate in self.model.gates[world]:
            if answered := self.model.controlled(world, rollout.answer, gate):
                steps.append((("a gate is passed",), self.number(answered), None, "cluster"))
        if not steps and wake_at:
            steps.append((("the deadline passes",), self.number(world._replace(now=wake_at)), None, "clock"))
        for name, change in self.changes if world.changes_left else ():
            if changed := change(self.model, world):
                steps.append(((name,), self.number(changed._replace(changes_left=0)), None, "user"))
        return steps

    def send(self, number, request, seen):
        before = self.worlds[number]
        if (after := self.model.send(before, request)) is None:
            return None
        return self.number(after), self.invariants.of_write(before, after, seen) or self.invariants.of_world(
            after
        )

    def surviving(self, outbox, before, after):
        touched = self.touched(before, after)
        for position, request in enumerate(outbox.requests):
            if self.is_guarded(request) in touched:
                return self.outbox(outbox.requests[:position], outbox.seen, outbox.is_sending)
        return outbox

    def is_guarded(self, number):
        """The name of the object whose resourceVersion the request carries."""
        _, request = self.model.requests[number]
        expects = request.body.get("preconditions") or request.body.get("metadata", {})
        return request.name if "resourceVersion" in expects else None

    def touched(self, before, after):
        """The names of the objects that differ, and so have a new resourceVersion."""
        one, other = (self._contents(self.worlds[number]) for number in (before, after))
        return frozenset(name for name, _ in one ^ other)

    def _contents(self, world):
        values = self.model.values
        contents = {(values[each].name, each) for each in (world.workload, *world.hooks)}
        for number, members in world.groups:
            name = values[number].name
            contents |= {(name, number), *((f"{name}.{slot}", member) for slot, member in enumerate(members))}
        return contents

    def cannot_settle(self, parents):
        """The nearest state from which no order of events gives what was asked for."""
        earlier, can_settle = {}, []
        for number, world in enumerate(self.worlds):
            following = [after for _, after, _, by in self.steps(number) if by != "user"]
            for after in following:
                earlier.setdefault(after, []).append(number)
            if not following and self.invariants.is_settled(world, self.model.plan(world)[1]):
                can_settle.append(number)
        reached = set(can_settle)
        for number in can_settle:
            fresh = set(earlier.get(number, ())) - reached
            reached |= fresh
            can_settle += fresh
        hopeless = (state for state in parents if state[0] not in reached)
        return next((state for state in hopeless if self.invariants.must_settle(self.worlds[state[0]])), None)

    def trace(self, parents, state, last=None):
        path = [last] if last else []
        while parents[state]:
            path.append((parents[state][1], state))
            state = parents[state][0]
        lines = [f"    {self._picture(self.start)}"]
        for label, (world, _) in reversed(path):
            lines += [f"  {' '.join(map(self._word, label))}", f"    {self._picture(world)}"]
        return "\n".join(lines)

    def _word(self, part):
        if isinstance(part, str):
            return part
        _, request = self.model.requests[part]
        size = request.body.get("spec", {}).get("replicas")
        return (
            f"[{request.method} {request.subresource or request.name}{'' if size is None else f' to {size}'}]"
        )

    def _picture(self, number):
        world, values = self.worlds[number], self.model.values
        workload = values[world.workload]
        parts = [f"wanted: {workload.spec.replicas} of {version_of(workload)}"]
        for found, members in ((values[group.set], group.members) for group in world.groups):
            pods = "/".join(str(count(members, state)) for state in (READY, STARTING, TERMINATING))
            reported = f"{found.status.available_replicas or 0} of {found.status.replicas or 0}"
            parts.append(
                f"{found.name} ({version_of(found)}) size {found.size}, reports {reported}, has {pods}"
            )
        return " | ".join(parts)
