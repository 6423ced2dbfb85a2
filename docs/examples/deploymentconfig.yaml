apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata:
  name: orders
spec:
  replicas: 3
  selector: {deploymentconfig: orders}
  strategy:
    type: Rolling
    rollingParams:
      maxSurge: 1
      pre:
        failurePolicy: Abort
        execNewPod: {command: [/app/migrate]}
  triggers:
    - type: ConfigChange
    - type: ImageChange
      imageChangeParams:
        automatic: true
        containerNames: [orders]
        from: {kind: ImageStreamTag, name: "orders:stable"}
  template:
    metadata:
      labels: {deploymentconfig: orders}
    spec:
      containers:
        - name: orders
          image: ""
          env:
            - {name: RETRY, value: "y"}
