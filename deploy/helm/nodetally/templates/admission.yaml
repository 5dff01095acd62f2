{{- /* RBAC cannot say "only its own node", so without these one node's token reaches all. */}}
{{- $name := include "nodetally.name" . }}

{{- if and .Values.enforce.taint .Values.admissionPolicy.taint }}
{{- $prefix := include "nodetally.taintPrefix" . }}
{{- $last := include "nodetally.pruneLast" . | fromYaml }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "nodes") "operations" (list "UPDATE") }}
{{ include "nodetally.policy" (dict "root" . "name" (print $name "-taint") "rule" $rule "annotations" $last) }}
  variables:
    - name: keys
      expression: "['overutilized', 'overutilized-severe', 'inode-pressure', 'disk-pressure'].map(name, '{{ $prefix }}' + name)"
    {{- range $variable, $object := dict "foreignAfter" "object" "foreignBefore" "oldObject" }}
    - name: {{ $variable }}
      expression: >-
        {{ $object }}.spec.?taints.orValue([]).filter(taint,
        !(taint.key in variables.keys && taint.effect == 'PreferNoSchedule'))
    {{- end }}
  validations:
    - expression: object.metadata.name == {{ include "nodetally.callerNode" . }}
      message: nodetally may change only the Node that it runs on
      reason: Forbidden
    - expression: variables.foreignAfter == variables.foreignBefore
      message: nodetally may change only its own PreferNoSchedule taints under {{ $prefix }}
      reason: Forbidden
    {{- range $part, $free := dict "spec" "['taints']" "metadata" "['managedFields']" }}
    - expression: >-
        [[dyn(object.{{ $part }}), dyn(oldObject.{{ $part }})], [dyn(oldObject.{{ $part }}), dyn(object.{{ $part }})]].all(pair,
        pair[0].all(field, field in {{ $free }} || (field in pair[1] && pair[0][field] == pair[1][field])))
      message: nodetally may change a Node's taints, and nothing else in its {{ $part }}
      reason: Forbidden
    {{- end }}
{{- $rule = dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "operations" (list "CREATE" "UPDATE" "DELETE") }}
{{ include "nodetally.policy" (dict "root" . "name" (print $name "-lease") "rule" $rule "annotations" $last) }}
  variables:
    - name: lease
      expression: "object == null ? oldObject : object"
  validations:
    - expression: variables.lease.metadata.name.startsWith('nodetally-taint-')
      message: nodetally may touch only Leases named nodetally-taint-N
      reason: Forbidden
    # A holder clears away the claim of an agent that has died. No claim adds to the tainted nodes.
    - expression: >-
        (object == null && oldObject.metadata.name.endsWith('-claim')) ||
        [dyn(object), dyn(oldObject)].all(lease, lease == null ||
        lease.spec.?holderIdentity.orValue('-') == {{ include "nodetally.callerNode" . }})
      message: nodetally may touch only the Leases of the Node that it runs on
      reason: Forbidden
{{- end }}

{{- if include "nodetally.confinesEvictions" . }}
{{- /*
An Eviction does not say where its pod runs, so the pod has to be found among the params. The server
collects those before it looks at who is asking, but after the objectSelector. So the first policy
takes only Evictions with the agent's label, and the second makes the agent use that label.
*/}}
{{- $label := "nodetally/confined" }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "pods/eviction") "operations" (list "CREATE") }}
{{ include "nodetally.policy" (dict "root" . "name" (print $name "-evict") "rule" $rule "label" $label "pods" true) }}
    - name: target
      expression: params.metadata.name == request.name
  validations:
    - expression: params.spec.?nodeName.orValue('-') == {{ include "nodetally.callerNode" . }}
      message: nodetally may evict only pods of the node that it runs on
      reason: Forbidden
    # The params come from a cache. A namesake on another node may have replaced the pod there.
    - expression: object.?deleteOptions.?preconditions.?uid.orValue('') == params.metadata.uid
      message: nodetally must name the pod by its UID
      reason: Forbidden
{{ include "nodetally.policy" (dict "root" . "name" (print $name "-evict-label") "rule" $rule) }}
  validations:
    - expression: object.metadata.?labels[?'{{ $label }}'].hasValue()
      message: nodetally's evictions need the label {{ $label }}; upgrade the agent's image
      reason: Forbidden
    - expression: {{ include "nodetally.callerNode" . }} != ''
      message: nodetally may not evict with a token that names no node
      reason: Forbidden
{{- end }}
