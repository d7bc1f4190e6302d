# This namespace keeps the claims' records. Delete every CapacityClaim before it.
apiVersion: v1
kind: Namespace
metadata: {name: capq-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: capq-operator, namespace: capq-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: capq-operator}
rules:
  - {apiGroups: [capq.example.com], resources: [capacityclaims], verbs: [get, list, watch, patch]}
  - {apiGroups: [capq.example.com], resources: [capacityclaims/status], verbs: [update]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [capq-system], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: capq-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capq-operator}
subjects:
  - {kind: ServiceAccount, name: capq-operator, namespace: capq-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: capq-records, namespace: capq-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: capq-records, namespace: capq-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capq-records}
subjects:
  - {kind: ServiceAccount, name: capq-operator, namespace: capq-system}
