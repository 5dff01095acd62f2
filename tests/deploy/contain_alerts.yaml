# For `promtool test rules`: containment. timelines.py has the series of a real one.
rule_files:
  - ../../deploy/helm/nodetally/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: a node that rests with its cause contained pages nobody, through retries of an eviction, unless it sinks
    interval: 1m
    input_series:
      - { series: 'nodetally_fs_pressure{instance="resting",fs="nodefs",state="active"}', values: 1x10 }
      - { series: 'nodetally_eviction_held{instance="resting",fs="nodefs",reason="contained"}', values: 1 1 1 0 1 1 1 0 1 1 1 }
      - { series: 'nodetally_fs_inodes_free{instance="resting",fs="nodefs"}', values: 79x10 }
      - { series: 'nodetally_fs_inodes_threshold{instance="resting",fs="nodefs",threshold="hard"}', values: 80x10 }
      - { series: 'nodetally_fs_inodes_threshold{instance="resting",fs="nodefs",threshold="kubelet"}', values: 50x10 }
      - { series: 'nodetally_fs_pressure{instance="sinking",fs="nodefs",state="active"}', values: 1x10 }
      - { series: 'nodetally_eviction_held{instance="sinking",fs="nodefs",reason="contained"}', values: 1x10 }
      - { series: 'nodetally_fs_inodes_free{instance="sinking",fs="nodefs"}', values: 79-3x10 }
      - { series: 'nodetally_fs_inodes_threshold{instance="sinking",fs="nodefs",threshold="hard"}', values: 80x10 }
      - { series: 'nodetally_fs_inodes_threshold{instance="sinking",fs="nodefs",threshold="kubelet"}', values: 50x10 }
      - { series: 'nodetally_fs_bytes_pressure{instance="xfs",fs="nodefs",state="active"}', values: 1x10 }
      - { series: 'nodetally_disk_eviction_held{instance="xfs",fs="nodefs",reason="contained"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_available{instance="xfs",fs="nodefs"}', values: 79x10 }
      - { series: 'nodetally_fs_bytes_threshold{instance="xfs",fs="nodefs",threshold="hard"}', values: 80x10 }
      - { series: 'nodetally_fs_bytes_threshold{instance="xfs",fs="nodefs",threshold="kubelet"}', values: 50x10 }
      - { series: 'nodetally_fs_bytes_pressure{instance="written",fs="nodefs",state="active"}', values: 1x10 }
      - { series: 'nodetally_disk_eviction_held{instance="written",fs="nodefs",reason="contained"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_available{instance="written",fs="nodefs"}', values: 79-3x10 }
      - { series: 'nodetally_fs_bytes_threshold{instance="written",fs="nodefs",threshold="hard"}', values: 80x10 }
      - { series: 'nodetally_fs_bytes_threshold{instance="written",fs="nodefs",threshold="kubelet"}', values: 50x10 }
    alert_rule_test:
      - { eval_time: 5m, alertname: NodetallyInodePressure }
      - { eval_time: 5m, alertname: NodetallyDiskPressure }
      - { eval_time: 8m, alertname: NodetallyEvictionHeld }
      - { eval_time: 8m, alertname: NodetallyDiskEvictionHeld }
      - eval_time: 8m
        alertname: NodetallyInodePressure
        exp_alerts:
          - exp_labels: { severity: critical, instance: sinking, fs: nodefs, state: active }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyinodepressure
              summary: Free inodes stay under an eviction threshold.
              description: >-
                nodefs on sinking is close to where the kubelet starts to evict.
      - eval_time: 8m
        alertname: NodetallyDiskPressure
        exp_alerts:
          - exp_labels: { severity: critical, instance: written, fs: nodefs, state: active }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallydiskpressure
              summary: Disk space stays under an eviction threshold.
              description: >-
                nodefs on written is close to where the kubelet starts to evict.

  - name: a contained workload is one alert for all its pods, and a cgroup's path stays text
    interval: 1m
    input_series:
      - { series: 'nodetally_pod_info{instance="a",namespace="ops",pod="l1",uid="l1",workload="logs",workload_kind="DaemonSet"}', values: 1x30 }
      - { series: 'nodetally_pod_contained{instance="a",namespace="ops",pod="l1",uid="l1",fs="nodefs",trigger="hard"}', values: 1x4 stale }
      - { series: 'nodetally_pod_info{instance="a",namespace="ops",pod="l2",uid="l2",workload="logs",workload_kind="DaemonSet"}', values: 1x30 }
      - { series: 'nodetally_pod_contained{instance="a",namespace="ops",pod="l2",uid="l2",fs="imagefs",trigger="hard"}', values: 1x4 stale }
      - { series: 'nodetally_pod_info{instance="b",namespace="ops",pod="c1",uid="c1",workload="cache",workload_kind="DaemonSet"}', values: 1x30 }
      - { series: 'nodetally_pod_contained{instance="b",namespace="ops",pod="c1",uid="c1",fs="nodefs",trigger="limit"}', values: 1x10 }
      - { series: 'nodetally_pod_contained{instance="host",uid="u",fs="nodefs",trigger="hard"}', values: 1x4 stale }
      - { series: 'nodetally_cgroup_contained{instance="c",cgroup="/a\"} or {b=\"\n",fs="nodefs",trigger="hard"}', values: 1x4 stale }
    alert_rule_test:
      - { eval_time: 8m, alertname: NodetallyContained }
      - eval_time: 4m
        alertname: NodetallyContained
        exp_alerts:
          - exp_labels: { severity: warning, namespace: ops, workload: logs, workload_kind: DaemonSet }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallycontained
              summary: Something that was filling a node can create no more files.
              description: >-
                DaemonSet ops/logs gets "Disk quota exceeded" on 1 of the nodes, such as a.
                That lasts until its files are deleted.
          - exp_labels: { severity: warning, uid: u }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallycontained
              summary: Something that was filling a node can create no more files.
              description: >-
                Pod u gets "Disk quota exceeded" on 1 of the nodes, such as host.
                That lasts until its files are deleted.
          - exp_labels: { severity: warning, cgroup: "/a\"} or {b=\"\n" }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallycontained
              summary: Something that was filling a node can create no more files.
              description: >-
                "/a\"} or {b=\"\n" gets "Disk quota exceeded" on 1 of the nodes, such as c.
                That lasts until its files are deleted.

  - name: refusals at a limit alert though the counter was never seen to rise, but not those of a containment
    interval: 1m
    input_series:
      - { series: 'nodetally_pod_info{instance="a",namespace="ops",pod="j1",uid="j1",workload="job",workload_kind="DaemonSet"}', values: 1x30 }
      - { series: 'nodetally_pod_creates_refused_total{instance="a",namespace="ops",pod="j1",uid="j1",trigger="limit"}', values: 5x30 }
      - { series: 'nodetally_pod_last_refusal_timestamp_seconds{instance="a",namespace="ops",pod="j1",uid="j1"}', values: 1x30 }
      - { series: 'nodetally_pod_info{instance="b",namespace="ops",pod="j2",uid="j2",workload="job",workload_kind="DaemonSet"}', values: 1x30 }
      - { series: 'nodetally_pod_creates_refused_total{instance="b",namespace="ops",pod="j2",uid="j2",trigger="limit"}', values: 5x30 }
      - { series: 'nodetally_pod_last_refusal_timestamp_seconds{instance="b",namespace="ops",pod="j2",uid="j2"}', values: 1x30 }
      - { series: 'nodetally_pod_info{instance="c",namespace="ops",pod="l1",uid="l1",workload="logs",workload_kind="DaemonSet"}', values: 1x30 }
      - { series: 'nodetally_pod_creates_refused_total{instance="c",namespace="ops",pod="l1",uid="l1",trigger="limit"}', values: 5x30 }
      - { series: 'nodetally_pod_last_refusal_timestamp_seconds{instance="c",namespace="ops",pod="l1",uid="l1"}', values: 1x30 }
      - { series: 'nodetally_pod_info{instance="d",namespace="ops",pod="w1",uid="w1",workload="web",workload_kind="DaemonSet"}', values: 1x30 }
      - { series: 'nodetally_pod_creates_refused_total{instance="d",namespace="ops",pod="w1",uid="w1",trigger="limit"}', values: 0x30 }
      - { series: 'nodetally_pod_last_refusal_timestamp_seconds{instance="d",namespace="ops",pod="w1",uid="w1"}', values: 1x30 }
      - { series: 'nodetally_pod_contained{instance="c",namespace="ops",pod="l1",uid="l1",fs="nodefs",trigger="hard"}', values: 1 stale }
      - { series: 'nodetally_pod_creates_refused_total{instance="host",uid="u",trigger="limit"}', values: 0+600x30 }
      - { series: 'nodetally_pod_last_refusal_timestamp_seconds{instance="host",uid="u"}', values: 1x30 }
    promql_expr_test:
      - expr: round(pod:nodetally_creates_refused:top)
        eval_time: 6m
        exp_samples:
          - { labels: '{instance="host",uid="u",trigger="limit"}', value: 10 }
    alert_rule_test:
      - { eval_time: 18m, alertname: NodetallyLimitReached }
      - eval_time: 4m
        alertname: NodetallyLimitReached
        exp_alerts:
          - exp_labels: { severity: warning, namespace: ops, workload: job, workload_kind: DaemonSet }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallylimitreached
              summary: A pod's creates fail at its inode limit.
              description: >-
                DaemonSet ops/job, in 2 of its pods, got "Disk quota exceeded" in the last 15 minutes.
          - exp_labels: { severity: warning, uid: u }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallylimitreached
              summary: A pod's creates fail at its inode limit.
              description: >-
                Pod u got "Disk quota exceeded" in the last 15 minutes.

  - name: a node that cannot contain alerts, and one that can does not
    interval: 1m
    input_series:
      - { series: 'nodetally_containment_available{instance="old",node="old"}', values: 0x15 }
      - { series: 'nodetally_containment_available{instance="new",node="new"}', values: 1x15 }
    alert_rule_test:
      - { eval_time: 5m, alertname: NodetallyCannotContain }
      - eval_time: 12m
        alertname: NodetallyCannotContain
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallycannotcontain
              summary: Containment is switched on, and some nodes cannot do it.
              description: >-
                On 1 of the nodes, such as old, no cause is contained and no limit is a quota.
