apiVersion: v1
kind: ServiceAccount
metadata: {name: webapp-operator, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: webapp-operator}
rules:
  - apiGroups: [example.com]
    resources: [webapps]
    verbs: [list, watch, patch]
  - apiGroups: [example.com]
    resources: [webapps/status]
    verbs: [patch]
  # An owner reference with blockOwnerDeletion needs this on clusters that enforce it, such as OpenShift.
  - apiGroups: [example.com]
    resources: [webapps/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch, create, patch, delete]
  # Patching is for relabelling the pods of an adopted set, and for the selectors of Services.
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: webapp-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: webapp-operator}
subjects:
  - {kind: ServiceAccount, name: webapp-operator, namespace: default}
