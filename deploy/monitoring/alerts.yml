groups:
  - name: ostler
    rules:
      - alert: OstlerServerDown
        expr: up{job="ostler"} == 0 or absent(up{job="ostler"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'An ostler server does not answer'
          description: 'Running work goes on. Unless another server leads, nothing new starts. If the server is up, check the token and certificate that Prometheus uses.'

      - alert: OstlerNoLeader
        expr: max by (job) (ostler_leading) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No ostler server leads'
          description: 'Running work goes on, and nothing new starts. See the servers'' logs, and check that each is scraped.'

      - alert: OstlerDatabaseFailing
        expr: ostler_database_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The ostler database takes no writes'
          description: 'Every change is refused. Check the server''s disk and its log.'

      # A convicted node leaves its hold for each probation, so this looks back rather than flap.
      - alert: OstlerNodeHeld
        expr: max_over_time(ostler_node_held{owner!~"person|cordon"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'Node {{ $labels.node }} was marked down by {{ $labels.owner }}'
          description: 'See why with `ostler node show {{ $labels.node }}`. Once it is mended, run `ostler node up {{ $labels.node }}`.'

      - alert: OstlerNodesUnreachable
        expr: ostler_nodes{state="unreachable"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Unreachable nodes in class {{ or $labels.pool "(none)" }}: {{ $value }}'
          description: 'They take no work. Find them with `ostler node list`, and check their power, network and agents.'

      - alert: OstlerBrakeEngaged
        expr: ostler_brake_spared_nodes > 0
        labels: {severity: critical}
        annotations:
          summary: 'Convicted nodes that the brake keeps in class {{ or $labels.pool "(none)" }}: {{ $value }}'
          description: 'More nodes are failing than outcomes may take down, which usually has one cause. See `ostler events --kind brake.engaged`.'

      - alert: OstlerServiceFailed
        expr: ostler_services{state="failed"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Failed services: {{ $value }}'
          description: 'They have no instance left, and have given up or paused. Find them with `ostler service list`, and see `ostler service logs NAME --failed`.'

      # Short tasks run between scrapes, so starts count too. The last line is for a queue's first, which increase() cannot see.
      - alert: OstlerQueueStalled
        expr: |
          ostler_queue_oldest_wait_seconds > 1800
          and max_over_time(ostler_queue_running_tasks[30m]) == 0
          unless increase(ostler_queue_wait_seconds_count[30m]) > 0
          unless (ostler_queue_wait_seconds_count unless ostler_queue_wait_seconds_count offset 30m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Queue {{ $labels.queue }} has work waiting, and has run none for 30 minutes'
          description: 'Its oldest task has waited {{ $value | humanizeDuration }}. `ostler job show ID` says why a job waits.'

      # Both counters start at 0, so increase() sees their first failures.
      - alert: OstlerManyUnlabelledFailures
        expr: |
          increase(ostler_unlabelled_run_failures_total[1h]) / increase(ostler_run_failures_total[1h]) > 0.5
          and increase(ostler_unlabelled_run_failures_total[1h]) >= 20
        for: 15m
        labels: {severity: info}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the last hour''s failures have no rule'
          description: '`ostler rules suggest` groups them, and drafts a rule for each group.'

      - alert: OstlerSlowCommits
        expr: histogram_quantile(0.9, rate(ostler_commit_duration_seconds_bucket[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'One ostler commit in ten takes over {{ $value | humanizeDuration }}'
          description: 'Every change and every start waits for a commit. Check the database''s disk, and the server''s CPU.'

      - alert: OstlerRestoreMode
        expr: ostler_restore_mode == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The ostler site is in restore mode'
          description: 'Work that may have run since the backup waits for an admin. See `ostler restore status`.'
