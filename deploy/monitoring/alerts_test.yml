# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a server that is away for longer than a restart
    interval: 1m
    input_series:
      - {series: 'up{job="ostler", instance="a"}', values: '1 0 1 0 0 0 0'}
    alert_rule_test:
      - {alertname: OstlerServerDown, eval_time: 2m, exp_alerts: []}
      - alertname: OstlerServerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: ostler, instance: a, severity: critical}
            exp_annotations:
              summary: 'An ostler server does not answer'
              description: 'Running work goes on. Unless another server leads, nothing new starts. If the server is up, check the token and certificate that Prometheus uses.'

  - name: standbys of which none takes over
    interval: 1m
    input_series:
      - {series: 'ostler_leading{job="ostler", instance="a"}', values: '1 1 0 0 0 0 0'}
      - {series: 'ostler_leading{job="ostler", instance="b"}', values: '0 0 0 1 0 0 0'}
    alert_rule_test:
      - {alertname: OstlerNoLeader, eval_time: 3m, exp_alerts: []}
      - alertname: OstlerNoLeader
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: ostler, severity: critical}
            exp_annotations:
              summary: 'No ostler server leads'
              description: 'Running work goes on, and nothing new starts. See the servers'' logs, and check that each is scraped.'

  - name: a server that is not scraped at all
    interval: 1m
    alert_rule_test:
      - alertname: OstlerServerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: ostler, severity: critical}
            exp_annotations:
              summary: 'An ostler server does not answer'
              description: 'Running work goes on. Unless another server leads, nothing new starts. If the server is up, check the token and certificate that Prometheus uses.'

  - name: a database that stays broken
    interval: 1m
    input_series:
      - {series: 'ostler_database_writable', values: '1 0 1 0 0 0'}
    alert_rule_test:
      - {alertname: OstlerDatabaseFailing, eval_time: 1m, exp_alerts: []}
      - alertname: OstlerDatabaseFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 'The ostler database takes no writes'
              description: 'Every change is refused. Check the server''s disk and its log.'

  - name: automation's hold, through a probation, and not a person's
    interval: 1m
    input_series:
      - {series: 'ostler_node_held{node="n1", owner="ledger"}', values: '_ 1 stale'}
      - {series: 'ostler_node_held{node="n2", owner="person"}', values: '1x20'}
      - {series: 'ostler_node_held{node="n3", owner="cordon"}', values: '1x20'}
    alert_rule_test:
      - {alertname: OstlerNodeHeld, eval_time: 0m, exp_alerts: []}
      - alertname: OstlerNodeHeld
        eval_time: 5m
        exp_alerts:
          - exp_labels: {node: n1, owner: ledger, severity: warning}
            exp_annotations:
              summary: 'Node n1 was marked down by ledger'
              description: 'See why with `ostler node show n1`. Once it is mended, run `ostler node up n1`.'
      - {alertname: OstlerNodeHeld, eval_time: 15m, exp_alerts: []}

  - name: nodes that stay silent, and not one that reboots
    interval: 1m
    input_series:
      - {series: 'ostler_nodes{state="unreachable"}', values: '2x10'}
      - {series: 'ostler_nodes{pool="gpu", state="unreachable"}', values: '0 0 0 1 1 1 1 0'}
      - {series: 'ostler_nodes{state="up"}', values: '5x10'}
    alert_rule_test:
      - {alertname: OstlerNodesUnreachable, eval_time: 4m, exp_alerts: []}
      - alertname: OstlerNodesUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {state: unreachable, severity: warning}
            exp_annotations:
              summary: 'Unreachable nodes in class (none): 2'
              description: 'They take no work. Find them with `ostler node list`, and check their power, network and agents.'

  - name: the brake
    interval: 1m
    input_series:
      - {series: 'ostler_brake_spared_nodes{pool="gpu"}', values: '0 3'}
    alert_rule_test:
      - {alertname: OstlerBrakeEngaged, eval_time: 0m, exp_alerts: []}
      - alertname: OstlerBrakeEngaged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {pool: gpu, severity: critical}
            exp_annotations:
              summary: 'Convicted nodes that the brake keeps in class gpu: 3'
              description: 'More nodes are failing than outcomes may take down, which usually has one cause. See `ostler events --kind brake.engaged`.'

  - name: a failed service, and not a degraded one
    interval: 1m
    input_series:
      - {series: 'ostler_services{state="failed"}', values: '0 0 0 1 1 1'}
      - {series: 'ostler_services{state="degraded"}', values: '2x5'}
    alert_rule_test:
      - {alertname: OstlerServiceFailed, eval_time: 2m, exp_alerts: []}
      - alertname: OstlerServiceFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {state: failed, severity: critical}
            exp_annotations:
              summary: 'Failed services: 1'
              description: 'They have no instance left, and have given up or paused. Find them with `ostler service list`, and see `ostler service logs NAME --failed`.'

  - name: a queue that has never started a task
    interval: 1m
    input_series:
      - {series: 'ostler_queue_oldest_wait_seconds{queue="a"}', values: '0+60x60'}
      - {series: 'ostler_queue_running_tasks{queue="a"}', values: '0x60'}
    alert_rule_test:
      - {alertname: OstlerQueueStalled, eval_time: 30m, exp_alerts: []}
      - alertname: OstlerQueueStalled
        eval_time: 40m
        exp_alerts:
          - exp_labels: {queue: a, severity: warning}
            exp_annotations:
              summary: 'Queue a has work waiting, and has run none for 30 minutes'
              description: 'Its oldest task has waited 40m 0s. `ostler job show ID` says why a job waits.'

  - name: queues that run long tasks, short ones, or only their first
    interval: 1m
    input_series:
      - {series: 'ostler_queue_oldest_wait_seconds{queue="long"}', values: '0+60x70'}
      - {series: 'ostler_queue_running_tasks{queue="long"}', values: '4x70'}
      - {series: 'ostler_queue_wait_seconds_count{queue="long"}', values: '4x70'}
      - {series: 'ostler_queue_oldest_wait_seconds{queue="short"}', values: '0+60x70'}
      - {series: 'ostler_queue_running_tasks{queue="short"}', values: '0x70'}
      - {series: 'ostler_queue_wait_seconds_count{queue="short"}', values: '0+5x70'}
      - {series: 'ostler_queue_oldest_wait_seconds{queue="first"}', values: '0+60x70'}
      - {series: 'ostler_queue_running_tasks{queue="first"}', values: '0x70'}
      - {series: 'ostler_queue_wait_seconds_count{queue="first"}', values: '_x20 1x50'}
    alert_rule_test:
      - {alertname: OstlerQueueStalled, eval_time: 40m, exp_alerts: []}
      - alertname: OstlerQueueStalled
        eval_time: 60m
        exp_alerts:
          - exp_labels: {queue: first, severity: warning}
            exp_annotations:
              summary: 'Queue first has work waiting, and has run none for 30 minutes'
              description: 'Its oldest task has waited 1h 0m 0s. `ostler job show ID` says why a job waits.'

  - name: one burst of unlabelled failures, and neither a few nor a small share
    interval: 1m
    input_series:
      - {series: 'ostler_unlabelled_run_failures_total{instance="burst"}', values: '0x60 30x30'}
      - {series: 'ostler_run_failures_total{instance="burst"}', values: '0x60 40x30'}
      - {series: 'ostler_unlabelled_run_failures_total{instance="few"}', values: '0x60 3x30'}
      - {series: 'ostler_run_failures_total{instance="few"}', values: '0x60 3x30'}
      - {series: 'ostler_unlabelled_run_failures_total{instance="small"}', values: '0+1x90'}
      - {series: 'ostler_run_failures_total{instance="small"}', values: '0+10x90'}
    alert_rule_test:
      - {alertname: OstlerManyUnlabelledFailures, eval_time: 60m, exp_alerts: []}
      - alertname: OstlerManyUnlabelledFailures
        eval_time: 80m
        exp_alerts:
          - exp_labels: {instance: burst, severity: info}
            exp_annotations:
              summary: '75% of the last hour''s failures have no rule'
              description: '`ostler rules suggest` groups them, and drafts a rule for each group.'

  - name: slow commits, and not quick ones
    interval: 1m
    input_series:
      - {series: 'ostler_commit_duration_seconds_bucket{instance="slow", le="0.25"}', values: '0x30'}
      - {series: 'ostler_commit_duration_seconds_bucket{instance="slow", le="0.5"}', values: '0+60x30'}
      - {series: 'ostler_commit_duration_seconds_bucket{instance="slow", le="+Inf"}', values: '0+60x30'}
      - {series: 'ostler_commit_duration_seconds_bucket{instance="quick", le="0.25"}', values: '0+57x30'}
      - {series: 'ostler_commit_duration_seconds_bucket{instance="quick", le="0.5"}', values: '0+60x30'}
      - {series: 'ostler_commit_duration_seconds_bucket{instance="quick", le="+Inf"}', values: '0+60x30'}
    alert_rule_test:
      - {alertname: OstlerSlowCommits, eval_time: 5m, exp_alerts: []}
      - alertname: OstlerSlowCommits
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: slow, severity: warning}
            exp_annotations:
              summary: 'One ostler commit in ten takes over 475ms'
              description: 'Every change and every start waits for a commit. Check the database''s disk, and the server''s CPU.'

  - name: restore mode, until it is finished
    interval: 1m
    input_series:
      - {series: 'ostler_restore_mode', values: '1x9 0'}
    alert_rule_test:
      - {alertname: OstlerRestoreMode, eval_time: 2m, exp_alerts: []}
      - alertname: OstlerRestoreMode
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 'The ostler site is in restore mode'
              description: 'Work that may have run since the backup waits for an admin. See `ostler restore status`.'
      - {alertname: OstlerRestoreMode, eval_time: 10m, exp_alerts: []}
