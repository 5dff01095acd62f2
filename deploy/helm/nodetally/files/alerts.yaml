# Prometheus rules. They expect the agents to be scraped as the job "nodetally".
groups:
  - name: nodetally
    rules:
      - alert: NodetallyInodesRunningOut
        expr: |
          nodetally_fs_inodes_free / nodetally_fs_inodes < 0.4
          and predict_linear(nodetally_fs_inodes_free[1h], 4 * 3600) < 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Inodes will run out within four hours.
          description: >-
            {{ $labels.fs }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} of its
            inodes free, and falling. `nodetally rank` on that node names the holders.

      - alert: NodetallyInodePressure
        expr: nodetally_fs_pressure{state="active"} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Free inodes stay under an eviction threshold.
          description: >-
            {{ $labels.fs }} on {{ $labels.instance }} is close to where the kubelet starts to evict.
            `nodetally rank` on that node names the holders.

      # An average, because a refused eviction shows as "evicting" each time it is asked for again.
      - alert: NodetallyEvictionHeld
        expr: avg_over_time(nodetally_eviction_held{reason!~"evicting|reclaiming|standalone"}[2m]) > 0.5
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: An eviction trigger fires, and no pod can be evicted.
          description: >-
            The reason for {{ $labels.fs }} on {{ $labels.instance }} is {{ $labels.reason }}.
            `nodetally rank` on that node names the cause.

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

      # The agent's pace leaves out a load that has ended, and the trend leaves out unused images.
      - alert: NodetallyDiskFillingUp
        expr: |
          max without (threshold) (nodetally_fs_bytes_threshold_seconds{threshold="kubelet"}) < 3 * 86400
          and predict_linear(fs:nodetally_bytes_obtainable:sum[6h], 3 * 86400)
            < ignoring (threshold) nodetally_fs_bytes_threshold{threshold="kubelet"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Disk space will reach the kubelet's threshold within three days.
          description: >-
            {{ $labels.fs }} on {{ $labels.instance }} is filling steadily, and removing unused images
            will not be enough. `nodetally rank` on that node names the cause.

      - alert: NodetallyDiskPressure
        expr: |
          (nodetally_fs_bytes_pressure{state="active"} == 1)
          unless ignoring (state) fs:nodetally_bytes_pressure:harmless
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Disk space stays under an eviction threshold.
          description: >-
            {{ $labels.fs }} on {{ $labels.instance }} is close to where the kubelet starts to evict.
            `nodetally rank` on that node names the holders.

      - alert: NodetallyDiskEvictionHeld
        expr: |
          avg_over_time(nodetally_disk_eviction_held{reason!~"evicting|reclaiming|standalone"}[2m]) > 0.5
          unless (nodetally_disk_eviction_held{reason=~"images|no_suspect"}
            and ignoring (reason) fs:nodetally_bytes_pressure:harmless)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A disk space trigger fires, and no pod can be evicted.
          description: >-
            The reason for {{ $labels.fs }} on {{ $labels.instance }} is {{ $labels.reason }}.
            `nodetally rank` on that node names the cause.

      - alert: NodetallyDiskEviction
        expr: increase(nodetally_disk_evictions_total{result="evicted"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A pod was evicted for disk space.
          description: >-
            The agent on {{ $labels.instance }} evicted a pod by the {{ $labels.trigger }} trigger.
            `kubectl get events -A --field-selector reason=DiskEviction` says which, and why.

      - alert: NodetallyRunFull
        expr: |
          (nodetally_run_bytes_available / nodetally_run_bytes < 0.1)
          or (nodetally_run_inodes_free / nodetally_run_inodes < 0.1)
        for: 5m
        labels:
          severity: critical
        annotations:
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
          summary: An agent cannot watch its Node and pods.
          description: >-
            The agent on {{ $labels.instance }} still counts, but cannot act. Its log gives the cause.

      - alert: NodetallyAgentDown
        expr: up{job="nodetally"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent does not answer.
          description: Only the kubelet guards the disks of {{ $labels.instance }}.

      - alert: NodetallyAgentsAbsent
        expr: absent(up{job="nodetally"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has found no agent.
          description: The job nodetally has no targets, so none of its other alerts can fire.
