# promtool test rules deploy/prometheus/alerts.test.yml
#
# Samples are a minute apart. Each test has what must fire beside what looks alike and must not, and compares all that
# fires, of any alert.
rule_files:
  - alerts.yml

tests:
  - name: an application is down once its last instance is, and a restart is no outage
    interval: 1m
    input_series:
      - series: vltava_live{application="gone", instance="a", job="j"}
        values: 1x4 stale
      - series: up{job="j", instance="a"}
        values: 1x4 0x30
      - series: vltava_live{application="restarts", instance="b", job="j"}
        values: 1x4 stale _ 1x30
      - series: up{job="j", instance="b"}
        values: 1x4 0 0 1x30
    promql_expr_test:
      - expr: &firing sum without (alertstate) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="VltavaApplicationDown", severity="critical", application="gone"}'
            value: 1

  - name: an instance is down if it is still a target, and was ours
    interval: 1m
    input_series:
      - series: vltava_live{application="shop", instance="a", job="j"}
        values: 1x30
      - series: up{job="j", instance="a"}
        values: 1x30
      - series: vltava_live{application="shop", instance="dead", job="j"}
        values: 1x4 stale
      - series: up{job="j", instance="dead"}
        values: 1x4 0x25
      - series: vltava_live{application="shop", instance="removed", job="j"}
        values: 1x4 stale
      - series: up{job="j", instance="removed"}
        values: 1x4 stale
      - series: up{job="j", instance="another-program"}
        values: 0x30
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - labels: '{alertname="VltavaInstanceDown", severity="warning", application="shop", job="j", instance="dead"}'
            value: 1

  - name: a stuck instance is given time to be restarted
    interval: 1m
    input_series:
      - series: vltava_live{application="shop", instance="a"}
        values: 1x4 0x10
      - series: vltava_live{application="shop", instance="restarted"}
        values: 1x4 0 0 1x10
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - labels: '{alertname="VltavaInstanceStuck", severity="critical", application="shop", instance="a"}'
            value: 1

  - name: joining must end, but restoring may take long
    interval: 1m
    input_series:
      - series: vltava_state{application="shop", instance="a", state="starting"}
        values: 1x5 0x15
      - series: vltava_state{application="shop", instance="a", state="rebalancing"}
        values: 0x5 1x15
      - series: vltava_state{application="shop", instance="b", state="rebalancing"}
        values: 1 0x20
      - series: vltava_state{application="shop", instance="b", state="restoring"}
        values: 0 1x20
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - labels: '{alertname="VltavaInstanceNotInGroup", severity="critical", application="shop", instance="a"}'
            value: 1

  - name: an instance is cut off if it meets errors and reads nothing
    interval: 1m
    input_series:
      - series: vltava_client_errors_total{application="shop", instance="a", kind="unreachable"}
        values: 0+300x20
      - series: vltava_records_consumed_total{application="shop", instance="a", topic="t"}
        values: 6000x20
      - series: vltava_client_errors_total{application="shop", instance="working", kind="unreachable"}
        values: 0+9x20
      - series: vltava_records_consumed_total{application="shop", instance="working", topic="t"}
        values: 0+600x20
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - labels: '{alertname="VltavaCutOffFromKafka", severity="critical", application="shop", instance="a"}'
            value: 1

  - name: input is stalled if it waits and none is read, unless that was asked for
    interval: 1m
    input_series:
      - series: vltava_lag_records{application="stalled", instance="a", topic="t", partition="0"}
        values: 0x10 50x20
      - series: vltava_records_consumed_total{application="stalled", instance="a", topic="t"}
        values: 0+600x10 6000x20
      - series: vltava_lag_records{application="never-read", instance="a", topic="t", partition="0"}
        values: 50x30
      - series: vltava_lag_records{application="idle", instance="a", topic="t", partition="0"}
        values: 0x30
      - series: vltava_records_consumed_total{application="idle", instance="a", topic="t"}
        values: 6000x30
      - series: vltava_lag_records{application="busy", instance="a", topic="t", partition="0"}
        values: 50x30
      - series: vltava_records_consumed_total{application="busy", instance="a", topic="t"}
        values: 0+600x30
      - series: vltava_lag_records{application="paused", instance="a", topic="t", partition="0"}
        values: 50x30
      - series: vltava_records_consumed_total{application="paused", instance="a", topic="t"}
        values: 6000x30
      - series: vltava_state{application="paused", instance="a", state="paused"}
        values: 1x30
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 22m
        exp_samples:
          - labels: '{alertname="VltavaInputStalled", severity="critical", application="stalled", instance="a", topic="t"}'
            value: 1
          - labels: '{alertname="VltavaInputStalled", severity="critical", application="never-read", instance="a", topic="t"}'
            value: 1

  - name: a backlog counts if it is minutes of work and is not shrinking
    interval: 1m
    input_series:
      - series: vltava_lag_records{application="losing", instance="a", topic="t", partition="0"}
        values: 6000+100x40
      - series: vltava_records_consumed_total{application="losing", instance="a", topic="t"}
        values: 0+600x40
      - series: vltava_lag_records{application="catching-up", instance="a", topic="t", partition="0"}
        values: 60000-100x40
      - series: vltava_records_consumed_total{application="catching-up", instance="a", topic="t"}
        values: 0+600x40
      - series: vltava_lag_records{application="fast", instance="a", topic="t", partition="0"}
        values: 6000+100x40
      - series: vltava_records_consumed_total{application="fast", instance="a", topic="t"}
        values: 0+60000x40
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - labels: '{alertname="VltavaFallingBehind", severity="critical", application="losing", topic="t"}'
            value: 1

  - name: a restore is stalled if none on the instance moves, whatever its standbys do
    interval: 1m
    input_series:
      - series: vltava_restore_remaining_records{application="stalled", instance="a", store="s", partition="0", role="restoring"}
        values: 900x20
      - series: vltava_restore_remaining_records{application="stalled", instance="a", store="s", partition="1", role="standby"}
        values: 900-1x20
      - series: vltava_restore_remaining_records{application="slow", instance="a", store="s", partition="0", role="restoring"}
        values: 900-1x20
      - series: vltava_restore_remaining_records{application="slow", instance="a", store="next", partition="0", role="restoring"}
        values: 900x20
      - series: vltava_restore_remaining_records{application="standby", instance="a", store="s", partition="0", role="standby"}
        values: 900x20
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - labels: '{alertname="VltavaRestoreStalled", severity="critical", application="stalled", instance="a", store="s"}'
            value: 1

  - name: threads fail again and again, on whichever instance
    interval: 1m
    input_series:
      - series: vltava_thread_failures_total{application="poisoned", instance="a"}
        values: 0+1x2 2x20
      - series: vltava_thread_failures_total{application="poisoned", instance="b"}
        values: 0x2 0+1x2 2x20
      - series: vltava_thread_failures_total{application="once", instance="a"}
        values: 0x2 1x20
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 13m
        exp_samples:
          - labels: '{alertname="VltavaThreadsFailing", severity="warning", application="poisoned"}'
            value: 1

  - name: rebalances go on for longer than a deploy
    interval: 1m
    input_series:
      - series: vltava_rebalances_total{application="flapping", instance="a"}
        values: 0+1x60
      - series: vltava_rebalances_total{application="deployed", instance="a"}
        values: 0+4x15 60x45
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - labels: '{alertname="VltavaRebalancingOften", severity="warning", application="flapping"}'
            value: 1

  - name: client errors last longer than a broker's restart
    interval: 1m
    input_series:
      - series: vltava_client_errors_total{application="denied", instance="a", kind="refused"}
        values: 0+9x30
      - series: vltava_client_errors_total{application="recovered", instance="a", kind="unreachable"}
        values: 0+9x5 45x25
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="VltavaClientErrors", severity="warning", application="denied", kind="refused"}'
            value: 1

  - name: async calls fail by share, not by number
    interval: 1m
    input_series:
      - series: vltava_async_calls_total{application="shop", instance="a", operator="small", outcome="ok"}
        values: 0+8x20
      - series: vltava_async_calls_total{application="shop", instance="a", operator="small", outcome="retried"}
        values: 0+1x20
      - series: vltava_async_calls_total{application="shop", instance="a", operator="small", outcome="failed"}
        values: 0+1x20
      - series: vltava_async_calls_total{application="shop", instance="a", operator="large", outcome="ok"}
        values: 0+9000x20
      - series: vltava_async_calls_total{application="shop", instance="a", operator="large", outcome="retried"}
        values: 0+90x20
      - series: vltava_async_calls_total{application="shop", instance="a", operator="idle", outcome="failed"}
        values: 5x20
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - labels: '{alertname="VltavaAsyncCallsFailing", severity="warning", application="shop", operator="small"}'
            value: 1

  - name: one bad record is told of for an hour, even if its counter is new
    interval: 1m
    input_series:
      - series: vltava_dropped_records_total{application="counted", instance="a", reason="dead_lettered"}
        values: 0x69 1x80
      - series: vltava_dropped_records_total{application="new", instance="a", reason="skipped"}
        values: _x70 1x80
      - series: vltava_dropped_records_total{application="other", instance="a", reason="duplicate"}
        values: 0+5x150
    promql_expr_test:
      - expr: *firing
        eval_time: 65m
        exp_samples: []
      - expr: *firing
        eval_time: 75m
        exp_samples:
          - labels: '{alertname="VltavaBadRecords", severity="warning", application="counted", reason="dead_lettered"}'
            value: 1
          - labels: '{alertname="VltavaBadRecords", severity="warning", application="new", reason="skipped"}'
            value: 1
      - expr: *firing
        eval_time: 140m
        exp_samples: []

  - name: late records count as a share of the input
    interval: 1m
    input_series:
      - series: vltava_dropped_records_total{application="skewed", instance="a", reason="late"}
        values: 0+50x30
      - series: vltava_records_consumed_total{application="skewed", instance="a", topic="t"}
        values: 0+1000x30
      - series: vltava_dropped_records_total{application="stragglers", instance="a", reason="late"}
        values: 0+50x30
      - series: vltava_records_consumed_total{application="stragglers", instance="a", topic="t"}
        values: 0+100000x30
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="VltavaDroppingByTime", severity="warning", application="skewed", reason="late"}'
            value: 1
