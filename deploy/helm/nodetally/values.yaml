image:
  # The name that `make image` gives it. Set this to where you pushed it.
  repository: localhost/nodetally
  # Empty: the chart's appVersion.
  tag: ""
  # If set, such as sha256:..., it is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The objects are named RELEASE-nodetally. The first replaces "nodetally" in that, the second all of it.
nameOverride: ""
fullnameOverride: ""
# On every object and pod, and in no selector.
commonLabels: {}

# With all off the agent reports what it would do, and its account can write nothing.
enforce:
  evict: false
  taint: false
  # Remove unused images through the runtime's socket, before any pod is evicted.
  reclaim: false
  # Have the kernel refuse new inodes to a cause that eviction cannot end, and make inode limits
  # quotas. Host services need config.contain-cgroups too.
  contain: false

# Any other flag of `nodetally run`, as in its --config file. For example:
#   eviction-hard: nodefs.inodesFree<10%
#   protect-namespaces: [kube-system]
config: {}

# ValidatingAdmissionPolicies that confine the agent. Each is installed only with its action.
admissionPolicy:
  # To its own Node, its key prefix, PreferNoSchedule and its own Leases.
  taint: true
  # To evicting the pods of its own node.
  evict: true

# Who may reach the agents' port. It needs a network plugin that enforces it, and no hostNetwork.
networkPolicy:
  enabled: true
  # The namespaces that monitoring usually runs in. templates/_helpers.tpl lists them.
  monitoringNamespaces: true
  # The names of further namespaces.
  namespaces: []
  # Further peers, as in a NetworkPolicy's `from`: selectors of namespaces and pods, or an ipBlock.
  from: []

# A Job that removes all taints and Leases after an uninstall, or once enforce.taint is turned off.
cleanupJob:
  enabled: true
  # Not every taint, as for the agents: that would let the Job be sent to a dead node.
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists}
    - {key: CriticalAddonsOnly, operator: Exists}

port: 9478
hostNetwork: false

# No CPU limit: a throttled agent would be late for a fast leak.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 2Gi # 11 MiB for each million files; see "Memory" in docs/install.md

priorityClassName: system-node-critical
# A ResourceQuota that limits nothing. Without it GKE refuses a pod of a critical class.
resourceQuota:
  enabled: true

nodeSelector:
  kubernetes.io/os: linux
# Not on virtual nodes, where the pod would never start and would hold up each rolling update.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
            - {key: type, operator: NotIn, values: [virtual-kubelet]}
tolerations:
  - operator: Exists
podLabels: {}
podAnnotations: {}

# Added to the agent's pod, written as in a pod's spec.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# A new agent cannot start until the old one has stopped, so there is no maxSurge.
updateStrategy:
  type: RollingUpdate
  maxUnavailable: 10%

# These two need the Prometheus Operator. `labels` are for its selectors.
podMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where people can read your copy of docs/runbook.md. Each alert links to its section there.
  runbookUrl: ""

# A ConfigMap with the Grafana dashboard. `labels` are for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Not a setting. `helm upgrade --reuse-values` keeps an older chart's defaults, and this shows whose.
defaultsRevision: 2
