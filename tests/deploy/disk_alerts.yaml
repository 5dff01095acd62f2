# For `promtool test rules`. Amounts of bytes are in percent of the disk.
rule_files:
  - ../../deploy/helm/nodetally/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: pressure and holds alert, but not on a healthy node that is 84% full with unused images
    interval: 1m
    input_series:
      - { series: 'nodetally_fs_bytes_available{instance="healthy",fs="nodefs"}', values: 16x10 }
      - { series: 'nodetally_fs_bytes_pressure_routine{instance="healthy",fs="nodefs"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_threshold{instance="healthy",fs="nodefs",threshold="kubelet"}', values: 15x10 }
      - { series: 'nodetally_fs_bytes_pressure{instance="healthy",fs="nodefs",state="active"}', values: 1x10 }
      - { series: 'nodetally_disk_eviction_held{instance="healthy",fs="nodefs",reason="images"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_available{instance="idle",fs="nodefs"}', values: 16x10 }
      - { series: 'nodetally_fs_bytes_pressure_routine{instance="idle",fs="nodefs"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_threshold{instance="idle",fs="nodefs",threshold="kubelet"}', values: 15x10 }
      - { series: 'nodetally_fs_bytes_pressure{instance="idle",fs="nodefs",state="active"}', values: 1x10 }
      - { series: 'nodetally_disk_eviction_held{instance="idle",fs="nodefs",reason="no_suspect"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_available{instance="full",fs="nodefs"}', values: 16x10 }
      - { series: 'nodetally_fs_bytes_pressure_routine{instance="full",fs="nodefs"}', values: 0x10 }
      - { series: 'nodetally_fs_bytes_threshold{instance="full",fs="nodefs",threshold="kubelet"}', values: 15x10 }
      - { series: 'nodetally_fs_bytes_pressure{instance="full",fs="nodefs",state="active"}', values: 1x10 }
      - { series: 'nodetally_disk_eviction_held{instance="full",fs="nodefs",reason="no_suspect"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_available{instance="uncollected",fs="nodefs"}', values: 12x10 }
      - { series: 'nodetally_fs_bytes_pressure_routine{instance="uncollected",fs="nodefs"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_threshold{instance="uncollected",fs="nodefs",threshold="kubelet"}', values: 15x10 }
      - { series: 'nodetally_fs_bytes_pressure{instance="uncollected",fs="nodefs",state="active"}', values: 1x10 }
      - { series: 'nodetally_disk_eviction_held{instance="uncollected",fs="nodefs",reason="images"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_available{instance="limited",fs="nodefs"}', values: 50x10 }
      - { series: 'nodetally_fs_bytes_pressure_routine{instance="limited",fs="nodefs"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_threshold{instance="limited",fs="nodefs",threshold="kubelet"}', values: 15x10 }
      - { series: 'nodetally_disk_eviction_held{instance="limited",fs="nodefs",reason="budget"}', values: 1x10 }
      - { series: 'nodetally_fs_bytes_available{instance="btrfs",fs="nodefs"}', values: 16x10 }
      - { series: 'nodetally_fs_bytes_threshold{instance="btrfs",fs="nodefs",threshold="kubelet"}', values: 15x10 }
      - { series: 'nodetally_fs_bytes_pressure{instance="btrfs",fs="nodefs",state="active"}', values: 1x10 }
    alert_rule_test:
      - { eval_time: 1m, alertname: NodetallyDiskPressure }
      - eval_time: 5m
        alertname: NodetallyDiskPressure
        exp_alerts:
          - exp_labels: { severity: critical, instance: full, fs: nodefs, state: active }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallydiskpressure
              summary: Disk space stays under an eviction threshold.
              description: >-
                nodefs on full is close to where the kubelet starts to evict.
          - exp_labels: { severity: critical, instance: uncollected, fs: nodefs, state: active }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallydiskpressure
              summary: Disk space stays under an eviction threshold.
              description: >-
                nodefs on uncollected is close to where the kubelet starts to evict.
          - exp_labels: { severity: critical, instance: btrfs, fs: nodefs, state: active }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallydiskpressure
              summary: Disk space stays under an eviction threshold.
              description: >-
                nodefs on btrfs is close to where the kubelet starts to evict.
      - eval_time: 5m
        alertname: NodetallyDiskEvictionHeld
        exp_alerts:
          - exp_labels: { severity: warning, instance: full, fs: nodefs, reason: no_suspect }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallydiskevictionheld
              summary: A disk space trigger fires, and no pod can be evicted.
              description: >-
                The reason for nodefs on full is no_suspect.
          - exp_labels: { severity: warning, instance: uncollected, fs: nodefs, reason: images }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallydiskevictionheld
              summary: A disk space trigger fires, and no pod can be evicted.
              description: >-
                The reason for nodefs on uncollected is images.
          - exp_labels: { severity: warning, instance: limited, fs: nodefs, reason: budget }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallydiskevictionheld
              summary: A disk space trigger fires, and no pod can be evicted.
              description: >-
                The reason for nodefs on limited is budget.

  - name: a log that grows 19% a day alerts days ahead; pulls, a load, a slow log and a build do not
    interval: 1m
    input_series:
      - { series: 'nodetally_fs_bytes_available{instance="logging",fs="nodefs"}', values: 60-0.0132x120 }
      - { series: 'nodetally_image_bytes{instance="logging",fs="nodefs",state="unused"}', values: 5x120 }
      - { series: 'nodetally_fs_bytes_threshold{instance="logging",fs="nodefs",threshold="kubelet"}', values: 15x120 }
      - { series: 'nodetally_fs_bytes_threshold_seconds{instance="logging",fs="nodefs",threshold="kubelet"}', values: 204545-60x120 }
      - { series: 'nodetally_fs_bytes_available{instance="pulling",fs="nodefs"}', values: 17-0.01x120 }
      - { series: 'nodetally_image_bytes{instance="pulling",fs="nodefs",state="unused"}', values: 55+0.01x120 }
      - { series: 'nodetally_fs_bytes_threshold{instance="pulling",fs="nodefs",threshold="kubelet"}', values: 15x120 }
      - { series: 'nodetally_fs_bytes_threshold_seconds{instance="pulling",fs="nodefs",threshold="kubelet"}', values: 12000-60x120 }
      - { series: 'nodetally_fs_bytes_available{instance="healthy",fs="nodefs"}', values: 16-0.001x120 }
      - { series: 'nodetally_image_bytes{instance="healthy",fs="nodefs",state="unused"}', values: 60x120 }
      - { series: 'nodetally_fs_bytes_threshold{instance="healthy",fs="nodefs",threshold="kubelet"}', values: 15x120 }
      - { series: 'nodetally_fs_bytes_threshold_seconds{instance="healthy",fs="nodefs",threshold="kubelet"}', values: 60000-60x120 }
      - { series: 'nodetally_fs_bytes_available{instance="loaded",fs="nodefs"}', values: 70x30 40x90 }
      - { series: 'nodetally_image_bytes{instance="loaded",fs="nodefs",state="unused"}', values: 0x120 }
      - { series: 'nodetally_fs_bytes_threshold{instance="loaded",fs="nodefs",threshold="kubelet"}', values: 15x120 }
      - { series: 'nodetally_fs_bytes_threshold_seconds{instance="loaded",fs="nodefs",threshold="kubelet"}', values: 1e18x120 }
      - { series: 'nodetally_fs_bytes_available{instance="building",fs="nodefs"}', values: 60x70 60-0.5x49 }
      - { series: 'nodetally_image_bytes{instance="building",fs="nodefs",state="unused"}', values: 0x120 }
      - { series: 'nodetally_fs_bytes_threshold{instance="building",fs="nodefs",threshold="kubelet"}', values: 15x120 }
      - { series: 'nodetally_fs_bytes_threshold_seconds{instance="building",fs="nodefs",threshold="kubelet"}', values: 1e18x70 5400-60x49 }
    alert_rule_test:
      - { eval_time: 30m, alertname: NodetallyDiskFillingUp }
      - eval_time: 2h
        alertname: NodetallyDiskFillingUp
        exp_alerts:
          - exp_labels: { severity: warning, instance: logging, fs: nodefs }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallydiskfillingup
              summary: Disk space will reach the kubelet's threshold within three days.
              description: >-
                nodefs on logging is filling steadily, and removing unused images will not be enough.

  - name: a /run that is short of either resource alerts, and one with room or no limit does not
    interval: 1m
    input_series:
      - { series: 'nodetally_run_bytes{instance="logs"}', values: 100x10 }
      - { series: 'nodetally_run_bytes_available{instance="logs"}', values: 5x10 }
      - { series: 'nodetally_run_inodes{instance="logs"}', values: 100x10 }
      - { series: 'nodetally_run_inodes_free{instance="logs"}', values: 90x10 }
      - { series: 'nodetally_run_bytes{instance="fifos"}', values: 100x10 }
      - { series: 'nodetally_run_bytes_available{instance="fifos"}', values: 90x10 }
      - { series: 'nodetally_run_inodes{instance="fifos"}', values: 100x10 }
      - { series: 'nodetally_run_inodes_free{instance="fifos"}', values: 5x10 }
      - { series: 'nodetally_run_bytes{instance="unlimited"}', values: 100x10 }
      - { series: 'nodetally_run_bytes_available{instance="unlimited"}', values: 90x10 }
      - { series: 'nodetally_run_inodes{instance="unlimited"}', values: 0x10 }
      - { series: 'nodetally_run_inodes_free{instance="unlimited"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 6m
        alertname: NodetallyRunFull
        exp_alerts:
          - exp_labels: { severity: critical, instance: logs }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyrunfull
              summary: /run is almost full, and no pod can start once it is.
              description: >-
                /run on logs has 5% of its bytes or inodes free.
                `du -x /run` and `du -x --inodes /run` on that node show what fills it.
          - exp_labels: { severity: critical, instance: fifos }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyrunfull
              summary: /run is almost full, and no pod can start once it is.
              description: >-
                /run on fifos has 5% of its bytes or inodes free.
                `du -x /run` and `du -x --inodes /run` on that node show what fills it.
