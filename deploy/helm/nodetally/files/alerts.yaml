# Prometheus rules. They expect the agents to be scraped as the job "nodetally".
# The chart's prometheusRule.runbookUrl takes the place of the path in each runbook_url.
groups:
  - name: nodetally
    rules:
      # A node whose cause is contained rests at the hard threshold. That is in hand for as long as
      # it stays nearer to that than to the kubelet's.
      - record: fs:nodetally_inodes_pressure:contained
        expr: |
          max without (reason) (nodetally_eviction_held{reason="contained"} == 1)
          and (nodetally_fs_inodes_free
            > sum without (threshold) (nodetally_fs_inodes_threshold{threshold=~"hard|kubelet"}) / 2)

      - record: fs:nodetally_bytes_pressure:contained
        expr: |
          max without (reason) (nodetally_disk_eviction_held{reason="contained"} == 1)
          and (nodetally_fs_bytes_available
            > sum without (threshold) (nodetally_fs_bytes_threshold{threshold=~"hard|kubelet"}) / 2)

      # A forecast reaches no further ahead than the climb has lasted, until it has outlasted a day.
      - record: climb:nodetally_threshold_seconds:credible
        expr: |
          (nodetally_climb_threshold_seconds < 5 * 86400)
          and ((nodetally_climb_threshold_seconds < nodetally_climb_seconds)
            or (nodetally_climb_seconds > 30 * 3600))
          unless on (instance, fs, resource) (
            label_replace(fs:nodetally_inodes_pressure:contained, "resource", "inodes", "", "")
            or label_replace(fs:nodetally_bytes_pressure:contained, "resource", "bytes", "", ""))

      - record: climb:nodetally_threshold_seconds:alerted
        expr: |
          climb:nodetally_threshold_seconds:credible
          and on (namespace, workload, workload_kind, path)
            ALERTS{alertname="NodetallyLeak", alertstate="firing"}

      # One alert however many nodes it fills. It begins at three days, and ends at five.
      - alert: NodetallyLeak
        expr: |
          min without (instance, node, fs, resource, part) (
            (climb:nodetally_threshold_seconds:credible < 3 * 86400)
            or climb:nodetally_threshold_seconds:alerted)
        for: 15m
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallyleak"
          summary: Steady growth will take a node to a threshold within three days.
          description: >-
            {{ if $labels.path }}{{ $labels.path | printf "%q" }}
            {{- else }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }}{{ end }}
            keeps growing.
            {{- range printf "bottomk(1, climb:nodetally_threshold_seconds:credible{namespace=%q,workload=%q,path=%q})"
            $labels.namespace $labels.workload $labels.path | query }}
            The {{ .Labels.resource }} of {{ .Labels.fs }} on {{ .Labels.instance }} reach a threshold
            first, in {{ .Value | humanizeDuration }}.{{ end }}

      # The hour's trend outlasts a pull or a load, and the agent's pace does not.
      - alert: NodetallyInodesRunningOut
        expr: |
          nodetally_fs_inodes_free / nodetally_fs_inodes < 0.4
          and predict_linear(nodetally_fs_inodes_free[1h], 4 * 3600) < 0
          unless on (instance, fs) ((nodetally_fs_threshold_seconds{threshold="kubelet"} > 4 * 3600)
            and on (instance, fs) (nodetally_fs_counted == 1))
          unless on (instance, fs) climb:nodetally_threshold_seconds:alerted{resource="inodes"}
          unless on (instance, fs) (nodetally_fs_pressure{state="active"} == 1)
        for: 15m
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallyinodesrunningout"
          summary: Inodes will run out within four hours.
          description: >-
            {{ $labels.fs }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} of its
            inodes free, and falling.

      - alert: NodetallyInodePressure
        expr: |
          (nodetally_fs_pressure{state="active"} == 1)
          unless ignoring (state) fs:nodetally_inodes_pressure:contained
        for: 2m
        labels:
          severity: critical
        annotations:
          runbook_url: "docs/runbook.md#nodetallyinodepressure"
          summary: Free inodes stay under an eviction threshold.
          description: >-
            {{ $labels.fs }} on {{ $labels.instance }} is close to where the kubelet starts to evict.

      - record: workload:nodetally_eviction_failed:timestamp
        expr: |
          max without (action, trigger, result) (
            nodetally_last_decision_timestamp_seconds{action="evict",result="failed"} > time() - 900)
          unless (
            max without (action, trigger, result) (
              nodetally_last_decision_timestamp_seconds{action="evict",result=~"evicted|gone"})
            >= max without (action, trigger, result) (
              nodetally_last_decision_timestamp_seconds{action="evict",result="failed"}))

      # An average, because a refused eviction shows as "evicting" each time it is asked for again.
      - alert: NodetallyEvictionHeld
        expr: |
          avg_over_time(nodetally_eviction_held{reason!~"contained|evicting|reclaiming|standalone"}[2m]) > 0.5
          unless (nodetally_eviction_held{reason="refused"}
            and on (instance) workload:nodetally_eviction_failed:timestamp)
        for: 2m
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallyevictionheld"
          summary: An eviction trigger fires, and no pod can be evicted.
          description: >-
            The reason for {{ $labels.fs }} on {{ $labels.instance }} is {{ $labels.reason }}.

      # A healthy node is often over 80% full of unused images, which the kubelet removes when it
      # needs the room. So the disk alerts take those as free.
      - record: fs:nodetally_bytes_obtainable:sum
        expr: |
          (nodetally_fs_bytes_available + ignoring (state) nodetally_image_bytes{state="unused"})
          or (nodetally_fs_bytes_available + 0)

      # Under its own threshold, the kubelet should have removed them.
      - record: fs:nodetally_bytes_pressure:harmless
        expr: |
          (nodetally_fs_bytes_pressure_routine == 1)
          and (nodetally_fs_bytes_available
            > ignoring (threshold) nodetally_fs_bytes_threshold{threshold="kubelet"})

      # For growth that is not mostly in the climbs which NodetallyLeak judges. The agent's pace
      # leaves out a load that has ended, and the trend leaves out unused images.
      - alert: NodetallyDiskFillingUp
        expr: |
          max without (threshold) (nodetally_fs_bytes_threshold_seconds{threshold="kubelet"}) < 3 * 86400
          and predict_linear(fs:nodetally_bytes_obtainable:sum[6h], 3 * 86400)
            < ignoring (threshold) nodetally_fs_bytes_threshold{threshold="kubelet"}
          unless on (instance, fs) (sum by (instance, fs) (nodetally_climb_rate{resource="bytes"})
            * on (instance, fs) nodetally_fs_bytes_threshold_seconds{threshold="kubelet"}
            > on (instance, fs) (nodetally_fs_bytes_available
              - ignoring (threshold) nodetally_fs_bytes_threshold{threshold="kubelet"}) / 2)
          unless on (instance, fs) climb:nodetally_threshold_seconds:alerted{resource="bytes"}
        for: 1h
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallydiskfillingup"
          summary: Disk space will reach the kubelet's threshold within three days.
          description: >-
            {{ $labels.fs }} on {{ $labels.instance }} is filling steadily, and removing unused images
            will not be enough.

      - alert: NodetallyDiskPressure
        expr: |
          (nodetally_fs_bytes_pressure{state="active"} == 1)
          unless ignoring (state) fs:nodetally_bytes_pressure:harmless
          unless ignoring (state) fs:nodetally_bytes_pressure:contained
        for: 2m
        labels:
          severity: critical
        annotations:
          runbook_url: "docs/runbook.md#nodetallydiskpressure"
          summary: Disk space stays under an eviction threshold.
          description: >-
            {{ $labels.fs }} on {{ $labels.instance }} is close to where the kubelet starts to evict.

      - alert: NodetallyDiskEvictionHeld
        expr: |
          avg_over_time(nodetally_disk_eviction_held{reason!~"contained|evicting|reclaiming|standalone"}[2m]) > 0.5
          unless (nodetally_disk_eviction_held{reason=~"images|no_suspect"}
            and ignoring (reason) fs:nodetally_bytes_pressure:harmless)
          unless (nodetally_disk_eviction_held{reason="refused"}
            and on (instance) workload:nodetally_eviction_failed:timestamp)
        for: 2m
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallydiskevictionheld"
          summary: A disk space trigger fires, and no pod can be evicted.
          description: >-
            The reason for {{ $labels.fs }} on {{ $labels.instance }} is {{ $labels.reason }}.

      # By the time of the last one, since increase() misses the first.
      - alert: NodetallyPodEvicted
        expr: |
          count without (instance, node, action, trigger, result) (
            time() - nodetally_last_decision_timestamp_seconds{action="evict",result="evicted"} < 3600)
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallypodevicted"
          summary: A pod was evicted.
          description: >-
            {{ $labels.namespace }}/{{ $labels.workload }} lost a pod to nodetally in the last hour.

      - alert: NodetallyEvictionFailed
        expr: count without (instance, node) (workload:nodetally_eviction_failed:timestamp)
        for: 1m
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallyevictionfailed"
          summary: A request to evict a pod has failed, and none has succeeded since.
          description: >-
            The API server has not let a pod of {{ $labels.namespace }}/{{ $labels.workload }} be
            evicted, and no disruption budget is the reason.

      # Once for the cluster, since all nodes of one kind lack the same.
      - alert: NodetallyCannotContain
        expr: count without (instance, node) (nodetally_containment_available == 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallycannotcontain"
          summary: Containment is switched on, and some nodes cannot do it.
          description: >-
            On {{ $value }} of the nodes, such as
            {{- range query "topk(1, nodetally_containment_available == 0)" }} {{ .Labels.instance }}{{ end }},
            no cause is contained and no limit is a quota.

      # A healthy fleet's hottest nodes are `overutilized`. Pressure that goes on has an alert of its own.
      - alert: NodetallyTaintStays
        expr: |
          (nodetally_taint_active{key!~".*overutilized"} == 1)
          unless (nodetally_taint_active{key=~".*-pressure"} and on (instance)
            ALERTS{alertname=~"Nodetally(Inode|Disk)Pressure", alertstate="firing"})
        for: 6h
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallytaintstays"
          summary: A node has been tainted for six hours.
          description: New pods avoid {{ $labels.instance }}, which carries {{ $labels.key }}.

      - alert: NodetallyRunFull
        expr: |
          (nodetally_run_bytes_available / nodetally_run_bytes < 0.1)
          or (nodetally_run_inodes_free / nodetally_run_inodes < 0.1)
        for: 5m
        labels:
          severity: critical
        annotations:
          runbook_url: "docs/runbook.md#nodetallyrunfull"
          summary: /run is almost full, and no pod can start once it is.
          description: >-
            /run on {{ $labels.instance }} has {{ $value | humanizePercentage }} of its bytes or inodes
            free. `du -x /run` and `du -x --inodes /run` on that node show what fills it.

      - alert: NodetallyCountsDegraded
        expr: avg_over_time(nodetally_degraded[10m]) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallycountsdegraded"
          summary: Counts are not exact.
          description: >-
            The agent on {{ $labels.instance }} loses events faster than it repairs the counts.
            nodetally_lost_events_total gives the reason.

      - alert: NodetallyApiUnreachable
        expr: nodetally_api_healthy == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallyapiunreachable"
          summary: An agent cannot watch its Node and pods.
          description: >-
            The agent on {{ $labels.instance }} still counts, but cannot act. Its log gives the cause.

      - alert: NodetallyAgentDown
        expr: up{job="nodetally"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallyagentdown"
          summary: An agent does not answer.
          description: Only the kubelet guards the disks of {{ $labels.instance }}.

      - alert: NodetallyAgentsAbsent
        expr: absent(up{job="nodetally"})
        for: 15m
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallyagentsabsent"
          summary: Prometheus has found no agent.
          description: The job nodetally has no targets, so none of its other alerts can fire.

  # These read every pod's series, so they run seldom and keep few.
  - name: nodetally-workloads
    interval: 2m
    rules:
      - record: workload:nodetally_pod_inodes:top
        expr: |
          topk(50, sum by (namespace, workload, workload_kind) (
            sum by (instance, uid) (nodetally_pod_inodes)
            * on (instance, uid) group_right nodetally_pod_info))

      - record: workload:nodetally_pod_bytes:top
        expr: |
          topk(50, sum by (namespace, workload, workload_kind) (
            sum by (instance, uid) (nodetally_pod_bytes)
            * on (instance, uid) group_right nodetally_pod_info))

      - record: pod:nodetally_creates_refused:top
        expr: topk(50, rate(nodetally_pod_creates_refused_total[5m]) > 0)

      # A pod that the API server does not list has only its uid.
      - record: holder:nodetally_contained:named
        expr: |
          max without (pod, uid, fs, trigger) (
            (nodetally_pod_contained{trigger="hard"}
              * on (instance, uid) group_left (workload, workload_kind) nodetally_pod_info))
          or max without (fs, trigger) (
            (nodetally_pod_contained{trigger="hard"} unless on (instance, uid) nodetally_pod_info)
            or nodetally_cgroup_contained)

      - alert: NodetallyContained
        expr: count without (instance, node) (holder:nodetally_contained:named)
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallycontained"
          summary: Something that was filling a node can create no more files.
          description: >-
            {{ if $labels.cgroup }}{{ $labels.cgroup | printf "%q" }}
            {{- else if $labels.uid }}Pod {{ $labels.uid }}
            {{- else }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }}{{ end }}
            gets "Disk quota exceeded" on {{ $value }} of the nodes, such as
            {{- range printf "topk(1, holder:nodetally_contained:named{namespace=%q,workload=%q,cgroup=%q,uid=%q})"
            $labels.namespace $labels.workload $labels.cgroup $labels.uid | query }} {{ .Labels.instance }}{{ end }}.
            That lasts until its files are deleted.

      # By the time of the last one, since a pod can be refused before its first scrape.
      - record: pod:nodetally_refused_at_limit:age
        expr: |
          (time() - nodetally_pod_last_refusal_timestamp_seconds < 900)
          and on (instance, uid) (nodetally_pod_creates_refused_total{trigger="limit"} > 0)
          unless on (instance, uid) max_over_time(nodetally_pod_contained{trigger="hard"}[20m])

      - alert: NodetallyLimitReached
        expr: |
          count without (instance, node, pod, uid) (pod:nodetally_refused_at_limit:age
            * on (instance, uid) group_left (workload, workload_kind) nodetally_pod_info)
          or count without (instance, node) (
            pod:nodetally_refused_at_limit:age unless on (instance, uid) nodetally_pod_info)
        labels:
          severity: warning
        annotations:
          runbook_url: "docs/runbook.md#nodetallylimitreached"
          summary: A pod's creates fail at its inode limit.
          description: >-
            {{ if $labels.uid }}Pod {{ $labels.uid }}
            {{- else }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }}, in {{ $value }} of its pods,{{ end }}
            got "Disk quota exceeded" in the last 15 minutes.
