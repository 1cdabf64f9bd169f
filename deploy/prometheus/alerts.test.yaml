# Run with `promtool test rules alerts.test.yaml`.
rule_files: [alerts.yaml]
tests:
  - name: one replica down is no outage, but all of them are
    interval: 1m
    input_series:
      - series: 'up{job="streamfilter", instance="1"}'
        values: 0x20
      - series: 'up{job="streamfilter", instance="2"}'
        values: 1x9 0x10
      - series: 'up{job="other"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamfilterDown}
      - eval_time: 13m
        alertname: StreamfilterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: streamfilter}
            exp_annotations:
              summary: "No replica of streamfilter answers."
              runbook: docs/runbook.md#streamfilterdown

  - name: pods that leave service discovery are down, beside another service and days later
    interval: 1m
    input_series:
      - series: 'up{job="streamfilter", instance="1"}'
        values: 1x9 stale
      - series: 'up{job="streamfilter-b", instance="1"}'
        values: 1x20 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamfilterDown}
      - &gone
        eval_time: 13m
        alertname: StreamfilterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: streamfilter}
            exp_annotations:
              summary: "No replica of streamfilter answers."
              runbook: docs/runbook.md#streamfilterdown
      - {<<: *gone, eval_time: 25h}

  - name: skipped input fires, even if it was counted before the first scrape
    interval: 1m
    input_series:
      - series: 'streamfilter_skipped_offsets_total{job="a"}'
        values: 5x99 9x20
    alert_rule_test:
      - &skipped
        eval_time: 2m
        alertname: StreamfilterInputSkipped
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations:
              summary: "Retention deleted input before a had read it."
              runbook: docs/runbook.md#streamfilterinputskipped
      - {eval_time: 90m, alertname: StreamfilterInputSkipped}
      - {<<: *skipped, eval_time: 102m}

  - name: a lost MQTT session fires for an hour
    interval: 1m
    input_series:
      - series: 'streamfilter_sessions_lost_total{job="a"}'
        values: 0x9 1x99
    alert_rule_test:
      - eval_time: 12m
        alertname: StreamfilterSessionLost
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations:
              summary: The MQTT broker forgot the session of a, and what waited in it.
              runbook: docs/runbook.md#streamfiltersessionlost
      - {eval_time: 90m, alertname: StreamfilterSessionLost}

  - name: a short rebalance passes, a lost broker does not
    interval: 1m
    input_series:
      - series: 'streamfilter_ready{job="a", instance="1"}'
        values: 0 0 1x7 0x10
    alert_rule_test:
      - {eval_time: 6m, alertname: StreamfilterNotReady}
      - eval_time: 16m
        alertname: StreamfilterNotReady
        exp_alerts:
          - exp_labels: {severity: critical, job: a, instance: '1'}
            exp_annotations:
              summary: "1 cannot reach its broker, or is still restoring its state."
              runbook: docs/runbook.md#streamfilternotready

  - name: idle is not stalled, and stalled is not lagging
    interval: 1m
    input_series:
      - series: 'streamfilter_consumer_lag_messages{job="a", instance="1"}'
        values: 0x9 50x30
      - series: 'streamfilter_messages_in_total{job="a", instance="1"}'
        values: 7x40
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamfilterStalled}
      - eval_time: 13m
        alertname: StreamfilterStalled
        exp_alerts:
          - exp_labels: {severity: critical, job: a, instance: '1'}
            exp_annotations:
              summary: "1 has 50 messages waiting, and takes none."
              runbook: docs/runbook.md#streamfilterstalled
      - {eval_time: 35m, alertname: StreamfilterLagging}

  - name: lag counts in seconds of work
    interval: 1m
    input_series:
      - series: 'streamfilter_consumer_lag_messages{job="a"}'
        values: 6000x19 30000x20
      - series: 'streamfilter_messages_in_total{job="a"}'
        values: 0+6000x40
    alert_rule_test:
      - {eval_time: 19m, alertname: StreamfilterLagging}
      - eval_time: 31m
        alertname: StreamfilterLagging
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations:
              summary: "a needs 5m 0s to clear its backlog."
              runbook: docs/runbook.md#streamfilterlagging
      - {eval_time: 31m, alertname: StreamfilterStalled}

  - name: a silent stream, beside one that moved to another replica
    interval: 1m
    input_series:
      - series: 'streamfilter_last_record_timestamp_seconds{job="a", instance="1", stream="P-101"}'
        values: 0x30
      - series: 'streamfilter_last_record_timestamp_seconds{job="a", instance="1", stream="P-102"}'
        values: 0x30
      - series: 'streamfilter_last_record_timestamp_seconds{job="a", instance="2", stream="P-102"}'
        values: 0+60x30
    alert_rule_test:
      - {eval_time: 14m, alertname: StreamfilterStreamSilent}
      - eval_time: 20m
        alertname: StreamfilterStreamSilent
        exp_alerts:
          - exp_labels: {severity: warning, job: a, stream: P-101}
            exp_annotations:
              summary: "Stream P-101 has sent nothing for 20m 0s."
              runbook: docs/runbook.md#streamfilterstreamsilent

  - name: a lasting fault, beside a sensor that only spikes
    interval: 1m
    input_series:
      - series: 'streamfilter_sensor_down_records{job="a", stream="P-101", sensor="flow"}'
        values: 0+60x20
      - series: 'streamfilter_sensor_down_records{job="a", stream="P-101", sensor="temp"}'
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamfilterSensorFailing}
      - eval_time: 15m
        alertname: StreamfilterSensorFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: a, stream: P-101, sensor: flow}
            exp_annotations:
              summary: "flow in P-101 has been bad for 900 records."
              runbook: docs/runbook.md#streamfiltersensorfailing

  - name: an event fires at once, a fault or an outage after a minute, and each ends as it closes
    interval: 1m
    input_series:
      - series: 'streamfilter_open_incidents{job="a", stream="P-101", kind="fault", sensor="flow", cause="stuck"}'
        values: _ _ 1x5 stale
      - series: 'streamfilter_open_incidents{job="a", stream="P-101", kind="event"}'
        values: 0 0 1x5 0x5
      - series: 'streamfilter_open_incidents{job="a", stream="P-101", kind="outage"}'
        values: 0 0 1x5 0x5
      - series: 'streamfilter_open_incidents{job="a", stream="P-102", kind="doubt"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamfilterSensorFault}
      - eval_time: 4m
        alertname: StreamfilterSensorFault
        exp_alerts:
          - exp_labels: {severity: warning, job: a, stream: P-101, kind: fault, sensor: flow, cause: stuck}
            exp_annotations:
              summary: "flow in P-101 has a fault: stuck."
              runbook: docs/runbook.md#streamfiltersensorfault
      - {eval_time: 9m, alertname: StreamfilterSensorFault}
      - {eval_time: 1m, alertname: StreamfilterProcessEvent}
      - eval_time: 2m
        alertname: StreamfilterProcessEvent
        exp_alerts:
          - exp_labels: {severity: warning, job: a, stream: P-101, kind: event}
            exp_annotations:
              summary: "Related sensors in P-101 have moved together, beyond what is usual."
              runbook: docs/runbook.md#streamfilterprocessevent
      - {eval_time: 9m, alertname: StreamfilterProcessEvent}
      - {eval_time: 2m, alertname: StreamfilterOutage}
      - eval_time: 4m
        alertname: StreamfilterOutage
        exp_alerts:
          - exp_labels: {severity: warning, job: a, stream: P-101, kind: outage}
            exp_annotations:
              summary: "Stream P-101 has had an outage of all its sensors."
              runbook: docs/runbook.md#streamfilteroutage
      - {eval_time: 9m, alertname: StreamfilterOutage}

  - name: a stream in maintenance may be silent
    interval: 1m
    input_series:
      - series: 'streamfilter_last_record_timestamp_seconds{job="a", stream="P-101"}'
        values: 0x30
      - series: 'streamfilter_maintenance_share{job="a", stream="P-101"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 25m, alertname: StreamfilterStreamSilent}

  - name: repairs that rise, beside repairs that were always many
    interval: 1m
    input_series:
      - series: 'streamfilter_sensor_readings_total{job="a", stream="P-101"}'
        values: 0+100x300
      - series: 'streamfilter_sensor_bad_readings_total{job="a", stream="P-101"}'
        values: 0+1x199 200+20x100
      - series: 'streamfilter_sensor_readings_total{job="a", stream="P-102"}'
        values: 0+100x300
      - series: 'streamfilter_sensor_bad_readings_total{job="a", stream="P-102"}'
        values: 0+20x300
    alert_rule_test:
      - {eval_time: 199m, alertname: StreamfilterRepairsRising}
      - eval_time: 250m
        alertname: StreamfilterRepairsRising
        exp_alerts:
          - exp_labels: {severity: warning, job: a, stream: P-101}
            exp_annotations:
              summary: "20% of the readings in P-101 are bad."
              runbook: docs/runbook.md#streamfilterrepairsrising

  - name: refits that are all rejected, beside some that are
    interval: 1m
    input_series:
      - series: 'streamfilter_refits_total{job="a", stream="P-101", outcome="rejected"}'
        values: 0x9 1x9 2x9 4x9
      - series: 'streamfilter_refits_total{job="a", stream="P-101", outcome="accepted"}'
        values: 5x39
      - series: 'streamfilter_refits_total{job="a", stream="P-102", outcome="rejected"}'
        values: 0+1x39
      - series: 'streamfilter_refits_total{job="a", stream="P-102", outcome="accepted"}'
        values: 0+1x39
    alert_rule_test:
      - {eval_time: 15m, alertname: StreamfilterRefitsRejected}
      - eval_time: 35m
        alertname: StreamfilterRefitsRejected
        exp_alerts:
          - exp_labels: {severity: warning, job: a, stream: P-101}
            exp_annotations:
              summary: "Stream P-101 has accepted none of its refits in 6 hours."
              runbook: docs/runbook.md#streamfilterrefitsrejected

  - name: one dead letter fires, and then clears
    interval: 1m
    input_series:
      - series: 'streamfilter_dead_letters_total{job="a", reason="too_large"}'
        values: 0x9 1x30
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamfilterDeadLetters}
      - eval_time: 11m
        alertname: StreamfilterDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, job: a, reason: too_large}
            exp_annotations:
              summary: "a cannot read or write some messages: too_large."
              runbook: docs/runbook.md#streamfilterdeadletters
      - {eval_time: 30m, alertname: StreamfilterDeadLetters}
