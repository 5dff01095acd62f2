# For `promtool test rules`: the alerts that name someone. timelines.py has the series of real climbs.
rule_files:
  - ../../deploy/helm/nodetally/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: a leak on two nodes and of both resources is one alert, and any path stays text in its query
    interval: 1m
    input_series:
      - { series: 'nodetally_climb_threshold_seconds{instance="a",node="a",fs="nodefs",resource="inodes",part="reclaimable",namespace="shop",workload="web",workload_kind="Deployment"}', values: 200000x20 }
      - { series: 'nodetally_climb_seconds{instance="a",node="a",fs="nodefs",resource="inodes",part="reclaimable",namespace="shop",workload="web",workload_kind="Deployment"}', values: 150000x20 }
      - { series: 'nodetally_climb_threshold_seconds{instance="b",node="b",fs="imagefs",resource="bytes",part="reclaimable",namespace="shop",workload="web",workload_kind="Deployment"}', values: 90000x20 }
      - { series: 'nodetally_climb_seconds{instance="b",node="b",fs="imagefs",resource="bytes",part="reclaimable",namespace="shop",workload="web",workload_kind="Deployment"}', values: 150000x20 }
      - { series: 'nodetally_climb_threshold_seconds{instance="c",fs="nodefs",resource="bytes",part="elsewhere",path="/a\"} or {b=\"\\\n\x1b[2J\u202e"}', values: 3600x20 }
      - { series: 'nodetally_climb_seconds{instance="c",fs="nodefs",resource="bytes",part="elsewhere",path="/a\"} or {b=\"\\\n\x1b[2J\u202e"}', values: 7200x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: NodetallyLeak
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, workload: web, workload_kind: Deployment }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyleak
              summary: Steady growth will take a node to a threshold within three days.
              description: >-
                Deployment shop/web keeps growing.
                The bytes of imagefs on b reach a threshold first, in 1d 1h 0m 0s.
          - exp_labels: { severity: warning, path: "/a\"} or {b=\"\\\n\e[2J\u202e" }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyleak
              summary: Steady growth will take a node to a threshold within three days.
              description: >-
                "/a\"} or {b=\"\\\n\x1b[2J\u202e" keeps growing.
                The bytes of nodefs on c reach a threshold first, in 1h 0m 0s.

  - name: a first eviction alerts for an hour and once for all nodes, and one that is observed does not
    interval: 1m
    input_series:
      - { series: 'nodetally_last_decision_timestamp_seconds{instance="a",namespace="shop",workload="web",action="evict",trigger="hard",result="evicted"}', values: _x5 290x70 }
      - { series: 'nodetally_last_decision_timestamp_seconds{instance="b",namespace="shop",workload="web",action="evict",trigger="limit",result="evicted"}', values: _x6 350x70 }
      - { series: 'nodetally_last_decision_timestamp_seconds{instance="c",namespace="shop",workload="cart",action="evict",trigger="hard",result="observed"}', values: _x5 290x70 }
    alert_rule_test:
      - { eval_time: 4m, alertname: NodetallyPodEvicted }
      - { eval_time: 70m, alertname: NodetallyPodEvicted }
      - eval_time: 7m
        alertname: NodetallyPodEvicted
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, workload: web }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallypodevicted
              summary: A pod was evicted.
              description: shop/web lost a pod to nodetally in the last hour.

  - name: a failed eviction alerts in place of its hold, but not one that a retry mends or a budget refuses
    interval: 1m
    input_series:
      - { series: 'nodetally_last_decision_timestamp_seconds{instance="a",namespace="shop",workload="web",action="evict",trigger="hard",result="failed"}', values: 1+60x10 }
      - { series: 'nodetally_last_decision_timestamp_seconds{instance="a",namespace="shop",workload="web",action="evict",trigger="hard",result="evicted"}', values: 0x10 }
      - { series: 'nodetally_eviction_held{instance="a",fs="nodefs",reason="refused"}', values: 1x10 }
      - { series: 'nodetally_disk_eviction_held{instance="a",fs="nodefs",reason="refused"}', values: 1x10 }
      - { series: 'nodetally_last_decision_timestamp_seconds{instance="b",namespace="shop",workload="cart",action="evict",trigger="soft",result="failed"}', values: 1x10 }
      - { series: 'nodetally_last_decision_timestamp_seconds{instance="b",namespace="shop",workload="cart",action="evict",trigger="hard",result="evicted"}', values: _ 11x9 }
      - { series: 'nodetally_last_decision_timestamp_seconds{instance="c",namespace="shop",workload="db",action="evict",trigger="hard",result="blocked"}', values: 1+60x10 }
    alert_rule_test:
      - { eval_time: 6m, alertname: NodetallyEvictionHeld }
      - { eval_time: 6m, alertname: NodetallyDiskEvictionHeld }
      - eval_time: 6m
        alertname: NodetallyEvictionFailed
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, workload: web }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallyevictionfailed
              summary: A request to evict a pod has failed, and none has succeeded since.
              description: >-
                The API server has not let a pod of shop/web be evicted, and no disruption budget is
                the reason.

  - name: a taint that stays alerts, but not the mild one, nor one that clears, nor beside the alert of its pressure
    interval: 5m
    input_series:
      - { series: 'nodetally_taint_active{instance="hot",key="nodetally/overutilized"}', values: 1x75 }
      - { series: 'nodetally_taint_active{instance="hot",key="nodetally/overutilized-severe"}', values: 1x75 }
      - { series: 'nodetally_taint_active{instance="cooled",key="nodetally/overutilized-severe"}', values: 1x40 0 1x33 }
      - { series: 'nodetally_taint_active{instance="full",key="nodetally/inode-pressure"}', values: 1x75 }
      - { series: 'nodetally_fs_pressure{instance="full",fs="nodefs",state="active"}', values: 1x75 }
    alert_rule_test:
      - { eval_time: 5h, alertname: NodetallyTaintStays }
      - eval_time: 6h10m
        alertname: NodetallyTaintStays
        exp_alerts:
          - exp_labels: { severity: warning, instance: hot, key: nodetally/overutilized-severe }
            exp_annotations:
              runbook_url: docs/runbook.md#nodetallytaintstays
              summary: A node has been tainted for six hours.
              description: New pods avoid hot, which carries nodetally/overutilized-severe.

  - name: a workload's pods are summed over locations and nodes
    interval: 1m
    input_series:
      - { series: 'nodetally_pod_info{instance="a",namespace="shop",pod="web-1",uid="1",workload="web",workload_kind="Deployment"}', values: 1x3 }
      - { series: 'nodetally_pod_info{instance="b",namespace="shop",pod="web-2",uid="2",workload="web",workload_kind="Deployment"}', values: 1x3 }
      - { series: 'nodetally_pod_inodes{instance="a",namespace="shop",pod="web-1",uid="1",fs="nodefs",location="layer"}', values: 100x3 }
      - { series: 'nodetally_pod_inodes{instance="a",namespace="shop",pod="web-1",uid="1",fs="nodefs",location="logs"}', values: 20x3 }
      - { series: 'nodetally_pod_inodes{instance="b",namespace="shop",pod="web-2",uid="2",fs="nodefs",location="layer"}', values: 3x3 }
      - { series: 'nodetally_pod_inodes{instance="b",uid="3",fs="nodefs",location="layer"}', values: 5000x3 }
    promql_expr_test:
      - expr: workload:nodetally_pod_inodes:top
        eval_time: 2m
        exp_samples:
          - labels: 'workload:nodetally_pod_inodes:top{namespace="shop",workload="web",workload_kind="Deployment"}'
            value: 123
