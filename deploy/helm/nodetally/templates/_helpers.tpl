{{/* Short enough for every suffix that the templates add. */}}
{{- define "nodetally.name" -}}
{{- $name := contains "nodetally" .Release.Name | ternary .Release.Name (printf "%s-nodetally" .Release.Name) -}}
{{- $name | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{- define "nodetally.selector" -}}
app.kubernetes.io/name: nodetally
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: agent
{{- end }}

{{- define "nodetally.labels" -}}
app.kubernetes.io/name: nodetally
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "nodetally.image" -}}
{{- with .Values.image -}}
{{- if .digest -}}
image: "{{ .repository }}@{{ .digest }}"
{{- else -}}
image: "{{ .repository }}:{{ kindIs "float64" .tag | ternary (int64 .tag) .tag | default $.Chart.AppVersion }}"
{{- end }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/* Where the agent and the cleanup Job may run, and how they get the image. */}}
{{- define "nodetally.placement" -}}
enableServiceLinks: false
{{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "affinity" "imagePullSecrets" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "nodetally.taintPrefix" -}}
{{- get .Values.config "taint-prefix" | default "nodetally/" -}}
{{- end }}

{{/* The prefix that the installed release taints with. Empty if it does not, or with no cluster. */}}
{{- define "nodetally.installedTaintPrefix" -}}
{{- if .Release.IsUpgrade -}}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (printf "%s-taint" (include "nodetally.name" .)) -}}
{{- dig "metadata" "annotations" "nodetally/taint-prefix" "" $role -}}
{{- end -}}
{{- end }}

{{/* Not empty if the cluster has ValidatingAdmissionPolicies, and tokens that name a node. */}}
{{- define "nodetally.hasPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end -}}
{{- end }}

{{/*
Not empty if evictions are to be confined. Defaults that have no defaultsRevision say false for
admissionPolicy.evict, and --reuse-values must not pass that off as the user's choice.
*/}}
{{- define "nodetally.confinesEvictions" -}}
{{- $overruled := and (not .Values.defaultsRevision) (include "nodetally.hasPolicies" .) -}}
{{- if and .Values.enforce.evict (or .Values.admissionPolicy.evict $overruled) }}true{{ end -}}
{{- end }}

{{/*
The value resources as YAML. Defaults that have no defaultsRevision bring a memory limit in which
the maps could not grow.
*/}}
{{- define "nodetally.resources" -}}
{{- $resources := deepCopy .Values.resources -}}
{{- if and (not .Values.defaultsRevision) (eq (dig "limits" "memory" "" $resources | toString) "192Mi") -}}
{{- $_ := set $resources.limits "memory" "2Gi" -}}
{{- end -}}
{{- toYaml $resources -}}
{{- end }}

{{/*
The value networkPolicy as YAML, with the monitoring namespaces added to `namespaces`. After
--reuse-values any of its keys may be missing.
*/}}
{{- define "nodetally.networkPolicy" -}}
{{- $given := .Values.networkPolicy | default dict -}}
{{- $namespaces := dig "namespaces" list $given -}}
{{- if dig "monitoringNamespaces" true $given -}}
{{- $namespaces = concat $namespaces (list "monitoring" "observability" "prometheus" "kube-system" "gmp-system" "cattle-monitoring-system" "openshift-monitoring" "openshift-user-workload-monitoring") -}}
{{- end -}}
enabled: {{ and (dig "enabled" true $given) (not .Values.hostNetwork) }}
namespaces: {{ $namespaces | uniq | toJson }}
from: {{ dig "from" list $given | toJson }}
{{- end }}

{{/* The agent's --config file. */}}
{{- define "nodetally.config" -}}
{{- $config := dict "listen" (printf ":%d" (int .Values.port)) "remote-pages" "monitoring" "host-root" "/host" "daemonset" (include "nodetally.name" .) -}}
{{- $actions := list -}}
{{- range $action, $on := .Values.enforce }}{{ if $on }}{{ $actions = append $actions $action }}{{ end }}{{ end -}}
{{- if $actions }}{{ $_ := set $config "enforce" $actions }}{{ end -}}
{{- range $key, $value := .Values.config -}}
{{- /* A null is how Helm's users take a value back. */ -}}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $config $key $value }}
{{- /* But a list that has lost its last item must not turn eviction on everywhere. */ -}}
{{- else if eq $key "enforce-namespaces" }}{{ $_ := set $config $key list }}{{ end -}}
{{- end -}}
{{- toYaml $config -}}
{{- end }}

{{/*
A role, up to its rules, which the caller adds; and before it, its binding to `account`. It also
takes what nodetally.metadata does.
*/}}
{{- define "nodetally.role" -}}
{{- $kind := .namespaced | default false | ternary "Role" "ClusterRole" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "nodetally.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account }}
    namespace: {{ .root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "nodetally.metadata" . }}
{{- end }}

{{/* Takes root and name, and optionally namespaced, labels and annotations. */}}
{{- define "nodetally.metadata" -}}
metadata:
  name: {{ .name }}
  {{- if .namespaced }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- merge (include "nodetally.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/*
An admission policy on the agent's requests alone, up to its matchConditions, which the caller may
add to; and before it, its binding. Takes root and name. With `pods`, the policy is run once for each
Pod of the request's namespace, as `params`.
*/}}
{{- define "nodetally.policy" -}}
{{- if not (include "nodetally.hasPolicies" .root) }}
{{- fail "admission policies need Kubernetes 1.30; set admissionPolicy.taint and admissionPolicy.evict to false" }}
{{- end -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "nodetally.metadata" . }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
  {{- if .pods }}
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "nodetally.metadata" . }}
spec:
  failurePolicy: Fail
  {{- if .pods }}
  paramKind:
    apiVersion: v1
    kind: Pod
  {{- end }}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:{{ include "nodetally.name" .root }}'
{{- end }}

{{/* In CEL: the node of the pod that the request's token was issued to, or ''. */}}
{{- define "nodetally.callerNode" -}}
request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
{{- end }}
