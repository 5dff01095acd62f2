# For `promtool test rules`. Each test has a node that must alert, and others that must not.
rule_files:
  - ../../deploy/helm/nodetally/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: a steady leak alerts, but not on a roomy, level or inode-less filesystem
    interval: 1m
    input_series:
      - { series: 'nodetally_fs_inodes{instance="leaking",fs="nodefs"}', values: 1000000x60 }
      - { series: 'nodetally_fs_inodes_free{instance="leaking",fs="nodefs"}', values: 390000-2000x60 }
      - { series: 'nodetally_fs_inodes{instance="roomy",fs="nodefs"}', values: 1000000x60 }
      - { series: 'nodetally_fs_inodes_free{instance="roomy",fs="nodefs"}', values: 900000-5000x60 }
      - { series: 'nodetally_fs_inodes{instance="level",fs="nodefs"}', values: 1000000x60 }
      - { series: 'nodetally_fs_inodes_free{instance="level",fs="nodefs"}', values: 200000x60 }
      - { series: 'nodetally_fs_inodes{instance="btrfs",fs="nodefs"}', values: 0x60 }
      - { series: 'nodetally_fs_inodes_free{instance="btrfs",fs="nodefs"}', values: 0x60 }
    alert_rule_test:
      - { eval_time: 10m, alertname: NodetallyInodesRunningOut }
      - eval_time: 45m
        alertname: NodetallyInodesRunningOut
        exp_alerts:
          - exp_labels: { severity: warning, instance: leaking, fs: nodefs }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyinodesrunningout
              summary: Inodes will run out within four hours.
              description: >-
                nodefs on leaking has 30% of its inodes free, and falling.

  - name: pressure alerts unless an eviction ends it
    interval: 1m
    input_series:
      - { series: 'nodetally_fs_pressure{instance="stuck",fs="imagefs",state="active"}', values: 1x5 }
      - { series: 'nodetally_fs_pressure{instance="saved",fs="nodefs",state="active"}', values: 0 0 1 1 0 0 }
      - { series: 'nodetally_fs_pressure{instance="eased",fs="nodefs",state="easing"}', values: 1x5 }
    alert_rule_test:
      - eval_time: 3m
        alertname: NodetallyInodePressure
        exp_alerts:
          - exp_labels: { severity: critical, instance: stuck, fs: imagefs, state: active }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyinodepressure
              summary: Free inodes stay under an eviction threshold.
              description: >-
                imagefs on stuck is close to where the kubelet starts to evict.

  - name: a held eviction alerts through its retries, and inodes on their way back do not
    interval: 15s
    input_series:
      - series: 'nodetally_eviction_held{instance="kept",fs="nodefs",reason="budget"}'
        values: 1 1 1 1 0 1 1 1 0 1 1 1 0 1 1 1 0 1 1 1 0
      - { series: 'nodetally_eviction_held{instance="kept",fs="nodefs",reason="protected"}', values: 0x20 }
      - { series: 'nodetally_eviction_held{instance="saved",fs="nodefs",reason="reclaiming"}', values: 1x20 }
      - { series: 'nodetally_eviction_held{instance="host",fs="nodefs",reason="standalone"}', values: 1x20 }
    alert_rule_test:
      - { eval_time: 1m, alertname: NodetallyEvictionHeld }
      - eval_time: 5m
        alertname: NodetallyEvictionHeld
        exp_alerts:
          - exp_labels: { severity: warning, instance: kept, fs: nodefs, reason: budget }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyevictionheld
              summary: An eviction trigger fires, and no pod can be evicted.
              description: >-
                The reason for nodefs on kept is budget.

  - name: counts that keep degrading alert, and a repaired loss does not
    interval: 1m
    input_series:
      - { series: 'nodetally_degraded{instance="full"}', values: 1x5 0 1x5 0 1x10 }
      - { series: 'nodetally_degraded{instance="repaired"}', values: 0x12 1 1 0x10 }
    alert_rule_test:
      - eval_time: 20m
        alertname: NodetallyCountsDegraded
        exp_alerts:
          - exp_labels: { severity: warning, instance: full }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallycountsdegraded
              summary: Counts are not exact.
              description: >-
                The agent on full loses events faster than it repairs the counts.
                nodetally_lost_events_total gives the reason.

  - name: an agent that is down or cut off alerts, and one that restarts does not
    interval: 1m
    input_series:
      - { series: 'up{job="nodetally",instance="down"}', values: 1 0x20 }
      - { series: 'up{job="nodetally",instance="upgraded"}', values: 1x13 0 0 1x5 }
      - { series: 'up{job="other",instance="down"}', values: 0x20 }
      - { series: 'nodetally_api_healthy{instance="cut-off"}', values: 0x20 }
      - { series: 'nodetally_api_healthy{instance="upgraded"}', values: 1x13 0 0 1x5 }
    alert_rule_test:
      - { eval_time: 20m, alertname: NodetallyAgentsAbsent }
      - eval_time: 15m
        alertname: NodetallyAgentDown
        exp_alerts:
          - exp_labels: { severity: warning, job: nodetally, instance: down }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyagentdown
              summary: An agent does not answer.
              description: Only the kubelet guards the disks of down.
      - eval_time: 15m
        alertname: NodetallyApiUnreachable
        exp_alerts:
          - exp_labels: { severity: warning, instance: cut-off }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyapiunreachable
              summary: An agent cannot watch its Node and pods.
              description: The agent on cut-off still counts, but cannot act. Its log gives the cause.

  - name: no agent at all alerts
    interval: 1m
    input_series:
      - { series: 'up{job="other",instance="a"}', values: 1x20 }
    alert_rule_test:
      - eval_time: 16m
        alertname: NodetallyAgentsAbsent
        exp_alerts:
          - exp_labels: { severity: warning, job: nodetally }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyagentsabsent
              summary: Prometheus has found no agent.
              description: The job nodetally has no targets, so none of its other alerts can fire.
