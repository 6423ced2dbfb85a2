"""However much there is to do, a step runs a caller's function only a few times."""

from datetime import timedelta

from reconcile import Kind
from tests.controller.builders import sizes
from tests.controller.driver import Process
from tests.custom_kinds import SITE, site


def test_lists_events_answers_and_plans_share_one_budget():
    derived, counts = [], []
    kind = Kind(SITE.api_version, "Site", "sites", derive=lambda each: derived.append(1) or SITE.derive(each))
    process = Process(kinds=[kind], identity=None)
    for number in range(40):
        process.server.put("sites", site(f"s{number}", uid=str(number), image=str(number)))
    for _ in range(400):
        derived.clear()
        process.step()
        counts.append(len(derived))
        # All answers come at once, as they do after a long step.
        for call in [each for each in process.pending if not each.is_watch]:
            process.pending.remove(call)
            process.controller.finished(call, *process.server.serve(call))

    assert (len(sizes(process)), max(counts)) == (40, 4)


def test_half_a_second_for_each_call_costs_no_lease_even_if_each_answer_gets_a_step():
    def derive(each):
        process.now += timedelta(seconds=0.5)
        return SITE.derive(each)

    process = Process(kinds=[Kind(SITE.api_version, "Site", "sites", derive=derive)])
    for number in range(100):
        process.server.put("sites", site(f"s{number}", uid=str(number), image=str(number)))

    assert (len(sizes(process.run(30))), "it no longer leads" in process.log) == (100, False)
