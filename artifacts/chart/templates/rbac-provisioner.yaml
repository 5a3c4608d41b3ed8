apiVersion: v1
kind: ServiceAccount
metadata:
  name: brewlet-provisioner
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "brewlet.labels" . | nindent 4 }}
---
# RBAC cannot say "its own node". The admission policy brewlet-provisioner narrows the Node patch,
# and the server narrows the status update and the report of JVMs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: brewlet-provisioner
  labels: {{- include "brewlet.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [node.brewlet.sh]
    resources: [nodeassignments]
    # During an upgrade, provisioners of an earlier release still list and watch.
    verbs: [get, list, watch]
  - apiGroups: [node.brewlet.sh]
    resources: [nodeassignments/status]
    verbs: [update]
  - apiGroups: [node.brewlet.sh]
    resources: [nodeassignments/jvms]
    verbs: [get, create]
---
{{ include "brewlet.binding" (dict "root" . "kind" "ClusterRole" "account" "brewlet-provisioner") }}
