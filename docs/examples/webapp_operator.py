"""An operator for the WebApps of webapp.py, on the driver of controller.py.

    python webapp.py | kubectl apply -f -
    python webapp_operator.py --kubeconfig FILE

A WebApp's strategy can be a canary or blue-green. An `analysis` step fails if a new pod has restarted.
"""

from controller import main
from webapp import WEBAPP


async def restarts_of(driver, workload, template_hash):
    selector = f"app={workload.name},pod-template-hash={template_hash}"
    async with driver.request(
        "GET", f"/api/v1/namespaces/{workload.namespace}/pods?labelSelector={selector}"
    ) as response:
        pods = (await response.json())["items"]
    return sum(each["restartCount"] for pod in pods for each in pod["status"].get("containerStatuses", ()))


async def check(driver, workload, gate):
    if gate.kind.lower().endswith("analysis"):
        restarts = await restarts_of(driver, workload, gate.canary)
        driver.controller.answer(workload, gate.id, passed=not restarts, detail=f"{restarts} restarts")


if __name__ == "__main__":
    main([WEBAPP], on_gate=check)
