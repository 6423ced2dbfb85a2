"""Random histories of two canaries in lockstep, under a controller that is restarted and loses its record.

A canary is judged by its pods: it may grow past its gate only once its partner's has been up beside it.
"""

from random import Random

from reconcile import Kind
from reconcile.releases import Stage
from reconcile.testing import custom_resource
from tests.controller.driver import Process
from tests.controller.server import Server
from tests.helpers import annotated, merged
from tests.histories.watcher import played, require
from tests.progressive.builders import canary, declaring
from tests.releases.cluster import image_of
from tests.simulation.builders import manifest

STEPS = {"work": 12, "release": 3, "crash": 1, "mend": 1, "abort": 1, "retry": 1}
STEPS |= {"restart": 1, "lose_record": 1, "restore_parent": 0.5}
PARTNER = {"front": "back", "back": "front"}
TOGETHER = {"plugin": {"name": "reconcile-rollouts/lockstep"}}
STRATEGIES = {"front": canary(25, {"pause": {"duration": 2}}, TOGETHER), "back": canary(25, TOGETHER)}


def stages_of(pair):
    image = pair["spec"]["image"]
    both = [merged(manifest(name, image=image, replicas=4), declaring(STRATEGIES[name])) for name in PARTNER]
    return [Stage("both", both)]


PAIR = Kind("example.com/v1", "Pair", "pairs", stages=stages_of, owns=["Deployment"])


class LockstepHistory:
    def __init__(self, seed):
        chance = Random(seed)
        self.cluster = self
        self.title = "two canaries in lockstep"
        self.server = Server()
        self.server.run_sets = self.run_sets
        names = chance.choices(list(STEPS), list(STEPS.values()), k=chance.randint(10, 30))
        self.script = [(name, chance.getrandbits(32)) for name in ["release", *names]]
        self.process = Process(self.server, [PAIR, "Deployment"], identity=None)
        # Pairs of a name and an image: those whose pods are down, and those that have passed their gate.
        self.down = set()
        self.passed = set()
        # By name and image, the tick at which a pod was last seen up.
        self.up_at = {}
        self.ticks = 0
        self.versions = 0

    def run(self, script=None, trace=None):
        self.server.put("pairs", custom_resource(PAIR, "pair", spec={"image": "v0"}))
        return played(self, script, trace, begin=lambda: self.process.run(4))

    def sets(self):
        return {
            (each["metadata"]["labels"]["app"], image_of(each)): each
            for each in self.server.items("replicasets")
        }

    def picture(self):
        sizes = {
            key: each["spec"]["replicas"] for key, each in self.sets().items() if each["spec"]["replicas"]
        }
        return f"{sizes}, down {sorted(self.down)}"

    def run_sets(self):
        self.ticks += 1
        for key, found in self.sets().items():
            size = found["spec"]["replicas"]
            up = 0 if key in self.down else size
            counts = {
                "replicas": size,
                "fullyLabeledReplicas": size,
                "readyReplicas": up,
                "availableReplicas": up,
            }
            status = {**counts, "observedGeneration": found["metadata"]["generation"]}
            self.server.patch("replicasets", found["metadata"]["name"], {"status": status})
            if up:
                self.up_at[key] = self.ticks
            if size > 1 and key not in self.passed:
                self.judge(*key)

    def judge(self, name, image):
        self.passed.add((name, image))
        partner = PARTNER[name], image
        # The controller's view lags by a tick, and a passed gate takes a few more to show in a size.
        was_up = self.ticks - self.up_at.get(partner, -99) <= 8
        require(
            was_up or image == "v0" or partner in self.passed, "lockstep", f"{name} went on alone to {image}"
        )

    def work(self, chance):
        self.process.run(chance.choice([0.25, 1, 3]))

    def release(self, chance):
        self.versions += 1
        self.server.patch("pairs", "pair", {"spec": {"image": f"v{self.versions}"}})
        if chance.random() < 0.2:
            self.crash(chance)

    def crash(self, chance):
        self.down.add((chance.choice(list(PARTNER)), f"v{self.versions}"))

    def mend(self, _):
        self.down.clear()

    def command(self, chance, word):
        self.server.patch(
            "deployments", chance.choice(list(PARTNER)), annotated({"reconcile-rollouts/command": word})
        )

    def abort(self, chance):
        self.command(chance, "abort")

    def retry(self, chance):
        self.command(chance, "retry")

    def restart(self, _):
        self.process = Process(self.server, [PAIR, "Deployment"], identity=None, now=self.process.now)

    def lose_record(self, _):
        self.server.patch("pairs", "pair", {"metadata": {"annotations": None}})

    def restore_parent(self, chance):
        self.restart(chance)
        gone = self.server.delete("pairs", "pair")
        for name in PARTNER:
            self.server.patch("deployments", name, {"metadata": {"ownerReferences": None}})
        self.server.put("pairs", merged(gone, {"status": None}))

    def finish(self):
        """A version that works must get through, whatever came before."""
        self.process.run(2)
        self.mend(None)
        self.server.patch("pairs", "pair", {"spec": {"image": "good"}})
        self.process.run(15)
        running = {
            key: each["spec"]["replicas"] for key, each in self.sets().items() if each["spec"]["replicas"]
        }
        require(running == {(name, "good"): 4 for name in PARTNER}, "settles", self.picture())
