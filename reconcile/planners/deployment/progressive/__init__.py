"""Canary steps and blue-green: a second planner for Deployments. Start at `moves.py`.

It keeps one rule: **no shrink, pin, unpin or change of weight may lower what is served.** The strategy only
says where pods and traffic should end up. Each plan looks at where requests really go now (`traffic_split`),
and moves towards that end as far as the rule allows. So a changed strategy, a deleted object or a sick stable
set needs no case of its own. The one exception: after an abort, traffic goes back once half the stable pods
are up.

It reads what the Deployment planner reads, and the Services and the Gateway API's `routes` besides. All
progress is in annotations, and a plan that writes a record moves nothing, so one that is lost, repeated or
cut short leaves a state that the next can read. `states` tells which it is:

    state       the current set has          a plan                                          file
    starting    no record, or no set         makes the set at 0, with its record             `steps`
    advancing   a record, at a step          moves pods,                                     `replica_counts`
                                             then traffic, and at rest passes the step       `traffic`
    at a gate   the same, with `since`       waits for its time, or for an answer            `steps`
    approved    a record that is `done`      gives it everything, and at rest marks it
    stable      a mark, and no record        empties the other sets, and follows `replicas`
    aborted     a record that is `aborted`   gives the stable set everything, until a retry
    blocked     any, but no strategy to read takes no step, and still follows `replicas` or aborts

Take 10 replicas with a floor of 8, at a step that routes 25% to the canary. Of a load of 8, the canary is
sent 2 and the stable set 6, and each serves as much as it has available pods:

    canary  stable  weight  served      the plan
    1       10      0       0 + 8 = 8   waits: at 25 it would be 1 + 6 = 7
    2       10      0       0 + 8 = 8   raises the weight to 25, which serves 2 + 6 = 8
    0       10      25      0 + 6 = 6   lowers it to 0, since the canary has died
    1       0       0       0 + 0 = 0   raises it: with the stable set dead, 1 is better than none
"""
