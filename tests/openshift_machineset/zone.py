"""One zone that a test moves by hand, under the histories' rules. Its machines are a-0, a-1 and so on."""

import reconcile
from reconcile import rollout
from tests.helpers import annotated
from tests.histories.openshift_machinesets import OpenShiftMachineSetHistory
from tests.openshift_machineset.openshift import KEEP, annotations_of, is_leaving, name_of, value_of


class Zone(OpenShiftMachineSetHistory):
    def __init__(self, size=3, *, least=0, surge=1, unavailable=0, policy="Random"):
        super().__init__(0)
        self.sizes, self.least, self.policy = {"a": size}, least, policy
        self.surge, self.unavailable = surge, unavailable
        self.begin()

    @property
    def owner(self):
        return self.set_of("a")

    @property
    def replicas(self):
        return self.owner["spec"]["replicas"]

    @property
    def serving(self):
        return [name_of(each) for each in self.serving_in(self.owner)]

    @property
    def instances(self):
        return [value_of(each)["instanceType"] for each in self.server.items("machines")]

    @property
    def protected(self):
        nodes = self.server.items("nodes")
        return [name_of(each) for each in nodes if annotations_of(each).get(KEEP) == "true"]

    @property
    def status(self):
        return rollout.status(self.owner, self.server.items("machines") + self.server.items("nodes"))

    def machine(self, name):
        return self.server.objects["machines"][name]

    def next_plan(self):
        self.see_all()
        (plan,) = self.plans()
        return plan

    def annotate(self, **settings):
        self.edit(annotated({f"reconcile-rollouts/{key}": value for key, value in settings.items()}))

    def edit(self, patch):
        self.server.patch("machinesets", patch, "a")

    def release(self, instance):
        """And then everybody acts, for as long as anything happens."""
        self.set_template(instance)
        self.rest(None)

    def go_back(self):
        """Plans act before the machine that is made for it comes up."""
        self.set_template("m5.large")
        self.without_the_cloud()
        self.rest(None)

    def without_the_cloud(self):
        """Plans and OpenShift's controllers act, but no machine comes up or goes."""
        for _ in range(6):
            self.openshift.sync_set(self.owner)
            self.let_minutes_pass()

    def boot(self):
        for _ in range(2):
            for machine in self.server.items("machines"):
                if not is_leaving(machine):
                    self.openshift.sync_machine(machine, self.server.now)
        self.openshift.sync_set(self.owner)

    def send_first(self, count):
        self.send(reconcile.to_requests(self.next_plan())[:count])

    def is_leaving(self, name):
        return is_leaving(self.machine(name))
