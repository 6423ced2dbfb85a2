apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webapps.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: WebApp, plural: webapps, singular: webapp}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      additionalPrinterColumns:
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Up-to-date, type: integer, jsonPath: .status.updatedReplicas}
        - {name: Available, type: integer, jsonPath: .status.availableReplicas}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            # A Deployment's fields. The library validates them.
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            # A schema that pruned any field of a Deployment's status would have it written again and again.
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
