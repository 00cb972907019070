# Written by "npm run build".
groups:
  - name: pawl
    rules:
      - alert: PawlResourceStuck
        expr: max without (instance, pod) (pawl_resource_stuck) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.controller }} {{ $labels.resource }} is stuck"
          description: '"pawl get -A --stuck" gives the reason.'
          runbook_url: docs/runbook.md#a-resource-is-stuck
      - alert: PawlSuspensionForgotten
        expr: max without (instance, pod) (pawl_longest_suspension_seconds) > 86400
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A resource of {{ $labels.controller }} has been suspended or frozen for over a day
          description: '"pawl get -A" says by whom, and why.'
          runbook_url: docs/runbook.md#stop-everything
      - alert: PawlNoWorker
        expr: |
          max by (cluster_name, controller) (pawl_running{role="watcher"})
            unless max by (cluster_name, controller) (pawl_running{role="worker"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No worker runs {{ $labels.controller }}
          description: Changes are queued in Temporal, and nothing acts on them.
          runbook_url: docs/runbook.md#no-worker-or-no-watcher
      - alert: PawlNoWatcher
        expr: |
          max by (cluster_name, controller) (pawl_running{role="worker"})
            unless max by (cluster_name, controller) (pawl_running{role="watcher"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No watcher runs {{ $labels.controller }}
          description: Changes in Kubernetes go unnoticed until one starts.
          runbook_url: docs/runbook.md#no-worker-or-no-watcher
      - alert: PawlDown
        expr: absent(pawl_running{role!="webhook"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No Pawl watcher or worker is running
          description: Neither a watcher nor a worker can be scraped.
          runbook_url: docs/runbook.md#no-worker-or-no-watcher
      - alert: PawlTemporalUnreachable
        expr: pawl_ready{part="temporal"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach Temporal"
          description: Nothing is reconciled until it can. No change is lost.
          runbook_url: docs/runbook.md#temporal-is-down
      - alert: PawlNotReady
        expr: pawl_ready{part!="temporal"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has a problem with: {{ $labels.part }}"
          description: Its /readyz gives the cause, and "pawl doctor" the fix.
          runbook_url: docs/runbook.md#a-process-is-not-ready
      - alert: PawlWebhookFailing
        expr: |
          sum by (name) (rate(apiserver_admission_webhook_rejection_count{name=~".+[.]pawl[.]dev", error_type="calling_webhook_error"}[5m])) > 0
            or sum by (controller, webhook) (rate(pawl_webhook_duration_seconds_count{outcome="failed"}[5m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The webhook {{ $labels.name }}{{ $labels.webhook }} does not answer
          description: The API server refuses the requests that it covers, such as evictions.
          runbook_url: docs/runbook.md#a-webhook-does-not-answer
      - alert: PawlWatchStale
        expr: pawl_watch_staleness_seconds > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The watch on {{ $labels.kind }} has been silent for over 10 minutes
          description: Changes to that kind go unnoticed.
          runbook_url: docs/runbook.md#a-process-is-not-ready
      - alert: PawlSignalsBackedUp
        expr: min_over_time(pawl_signal_queue_depth[10m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The watcher's queue of signals has not emptied for 10 minutes
          description: Temporal is refusing or throttling them, workers are too few, or --signal-rate is too low.
          runbook_url: docs/runbook.md#signals-back-up
      - alert: PawlBackupFailing
        expr: max without (instance, pod) (pawl_cluster_backup_problem) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The backups of Cluster {{ $labels.namespace }}/{{ $labels.name }}: {{ $labels.reason }}"
          description: A backup has failed or is overdue. The condition BackedUp says why.
          runbook_url: docs/runbook.md#a-backup-fails-or-is-overdue
