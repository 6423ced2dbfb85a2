apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: web-canary}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec:
  parentRefs: [{name: gateway}]
  rules:
    - backendRefs:
        - {name: web, port: 80, weight: 100}
        - {name: web-canary, port: 80, weight: 0}
---
apiVersion: example.com/v1
kind: WebApp
metadata: {name: web}
spec:
  image: web:1
  replicas: 4
  strategy:
    canary:
      stableService: web
      canaryService: web-canary
      trafficRouting:
        plugins:
          argoproj-labs/gatewayAPI: {httpRoute: web}
      steps:
        - setWeight: 20
        - pause: {}
