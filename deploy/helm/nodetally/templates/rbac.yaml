{{- $name := include "nodetally.name" . -}}
apiVersion: v1
kind: ServiceAccount
{{ include "nodetally.metadata" (dict "root" . "name" $name "namespaced" true) }}
{{ include "nodetally.role" (dict "root" . "name" $name "account" $name) }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  # Limits on Namespaces.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # The kubelet's eviction thresholds. Never nodes/proxy, which allows exec in any pod.
  - apiGroups: [""]
    resources: [nodes/configz]
    verbs: [get]
  # Whether a generic ephemeral volume is deleted with its pod.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
{{ include "nodetally.role" (dict "root" . "name" $name "account" $name "namespaced" true) }}
rules:
  # A stopping agent looks here to tell an upgrade from an uninstall.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [{{ toYaml $name }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ .Release.Namespace | quote }}]
    verbs: [get]
  # For OpenShift, which would refuse the pod. It means nothing elsewhere.
  {{- include "nodetally.sccRule" "privileged" | nindent 2 }}

{{- if .Values.enforce.evict }}
{{ include "nodetally.role" (dict "root" . "name" (print $name "-evict") "account" $name) }}
rules:
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
{{- end }}

{{- if .Values.enforce.reclaim }}
{{ include "nodetally.role" (dict "root" . "name" (print $name "-reclaim") "account" $name) }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
{{- end }}

{{- if .Values.enforce.contain }}
{{ include "nodetally.role" (dict "root" . "name" (print $name "-contain") "account" $name) }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
{{- end }}

{{- if .Values.enforce.taint }}
{{- $last := include "nodetally.pruneLast" . | fromYaml }}
{{- $annotations := merge (dict "nodetally/taint-prefix" (include "nodetally.taintPrefix" .)) $last }}
{{ include "nodetally.role" (dict "root" . "name" (print $name "-taint") "account" $name "annotations" $annotations) }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
{{ include "nodetally.role" (dict "root" . "name" (print $name "-taint") "account" $name "namespaced" true "annotations" $last) }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create, patch, delete]
{{- end }}
