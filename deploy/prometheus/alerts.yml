# `critical` means that results have stopped or are growing stale. `warning` can wait for the morning.
groups:
  - name: vltava-availability
    rules:
      # An application is known by having answered in the last day, so these two need no list of jobs.
      - alert: VltavaApplicationDown
        expr: |
          group by (application) (last_over_time(vltava_live[1d]))
            unless group by (application) (vltava_live)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No instance of {{ $labels.application }} answers.
          description: >-
            An error that stops one instance often stops each that takes its task: read the last lines of their logs.
            If they run, check the token that Prometheus sends.

      - alert: VltavaInstanceDown
        expr: |
          group by (application, job, instance) (last_over_time(vltava_live[1d]))
            and on (job, instance) up == 0
            and on (application) vltava_live
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.application }} does not answer."
          description: The other instances have taken its tasks, and have less to spare. Read its log.

      - alert: VltavaInstanceStuck
        expr: vltava_live == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.application }} has a thread that is stuck or dead."
          description: Nothing has restarted it. /live says what is wrong.

      - alert: VltavaInstanceNotInGroup
        expr: sum without (state) (vltava_state{state=~"starting|rebalancing"}) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.application }} cannot finish joining its group."
          description: It cannot reach the group's coordinator, or the rebalance is waiting for another member.

      # Such an instance is live and running, and its lag stays as it last knew it, so nothing else would page.
      - alert: VltavaCutOffFromKafka
        expr: |
          sum by (application, instance) (rate(vltava_client_errors_total{kind="unreachable"}[3m])) > 0
            unless sum by (application, instance) (rate(vltava_records_consumed_total[3m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.application }} cannot reach Kafka, and processes nothing."
          description: It goes on trying, so a restart will not help. Check the brokers, and the network between.

  - name: vltava-progress
    rules:
      - alert: VltavaInputStalled
        expr: |
          sum by (application, instance, topic) (vltava_lag_records) > 0
            unless sum by (application, instance, topic) (rate(vltava_records_consumed_total[5m])) > 0
            unless on (application, instance) vltava_state{state="paused"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.application }} has stopped reading {{ $labels.topic }}."
          description: >-
            {{ $value }} records wait. Look for output that is not acknowledged, async calls that do not return, a
            schema registry that is down, or a transaction that a producer has left open.

      # In minutes of work, so that one threshold suits any rate. A backlog that shrinks is left alone.
      - alert: VltavaFallingBehind
        expr: |
          sum by (application, topic) (vltava_lag_records)
              / (sum by (application, topic) (rate(vltava_records_consumed_total[10m])) > 0) / 60 > 5
            and sum by (application, topic) (deriv(vltava_lag_records[10m])) >= 0
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.application }} is not keeping up with {{ $labels.topic }}."
          description: >-
            The backlog is {{ $value | printf "%.0f" }} minutes of work, and is not shrinking. If one partition has most
            of it, look for a hot key. Otherwise add threads or instances.

      # Not by vltava_restored_records_total, which standbys keep rising.
      - alert: VltavaRestoreStalled
        expr: |
          sum by (application, instance, store) (vltava_restore_remaining_records{role="restoring"}) > 0
            unless on (application, instance) changes(vltava_restore_remaining_records{role="restoring"}[5m]) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.application }} has stopped restoring {{ $labels.store }}."
          description: >-
            Its task processes nothing meanwhile. The changelog may have no leader, or a transaction that is still open.

  - name: vltava-faults
    rules:
      - alert: VltavaThreadsFailing
        expr: sum by (application) (increase(vltava_thread_failures_total[15m])) > 3
        labels:
          severity: warning
        annotations:
          summary: Stream threads of {{ $labels.application }} keep failing.
          description: A record that always fails ends each thread that takes it. The console shows the last error.

      # A deploy makes a burst of rebalances, which is over before this fires.
      - alert: VltavaRebalancingOften
        expr: max by (application) (increase(vltava_rebalances_total[10m])) > 3
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The group of {{ $labels.application }} keeps rebalancing.
          description: Look for an instance that keeps restarting, or that misses its heartbeats.

      - alert: VltavaClientErrors
        expr: sum by (application, kind) (rate(vltava_client_errors_total[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Requests of {{ $labels.application }} to Kafka keep failing: {{ $labels.kind }}."
          description: They are being retried. The warnings in the log say what failed.

      - alert: VltavaAsyncCallsFailing
        expr: |
          sum by (application, operator) (rate(vltava_async_calls_total{outcome!="ok"}[5m]))
            / sum by (application, operator) (rate(vltava_async_calls_total[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of {{ $labels.operator }} in {{ $labels.application }} fail."
          description: This counts the attempts that are retried. Check the service that it calls.

      # The second half is for what a new instance counts before it is first scraped, which `increase` does not see.
      - alert: VltavaBadRecords
        expr: |
          group by (application, reason) (
            increase(vltava_dropped_records_total{reason=~"skipped|dead_lettered"}[1h]) > 0
              or (
                vltava_dropped_records_total{reason=~"skipped|dead_lettered"} > 0
                  unless last_over_time(vltava_dropped_records_total[1h] offset 1h)
              )
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.application }} has passed over records that failed: {{ $labels.reason }}."
          description: They are missing from its results. The console shows the latest, with their errors.

      - alert: VltavaDroppingByTime
        expr: |
          sum by (application, reason) (
            rate(vltava_dropped_records_total{reason=~"late|invalid_timestamp|future_timestamp"}[10m])
          ) / on (application) group_left sum by (application) (rate(vltava_records_consumed_total[10m])) > 0.01
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.application }} drops {{ $value | humanizePercentage }} of its input: {{ $labels.reason }}."
          description: A producer's clock is wrong, or it is further behind than a window's grace period allows.
