# Give each service its own `job`, shared by its replicas. Each `runbook` is a place in the manual.
groups:
  - name: streamfilter
    rules:
      # Pods that leave service discovery leave no `up` series, so it also looks a day back.
      - alert: StreamfilterDown
        expr: |
          max by (job) (present_over_time(up{job=~".*streamfilter.*"}[1d]))
          unless max by (job) (up{job=~".*streamfilter.*"}) == 1
          or label_replace(absent_over_time(up{job=~".*streamfilter.*"}[1d]), "job", "streamfilter", "", "")
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} answers.
          runbook: docs/runbook.md#streamfilterdown

      - alert: StreamfilterNotReady
        expr: streamfilter_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its broker, or is still restoring its state."
          runbook: docs/runbook.md#streamfilternotready

      - alert: StreamfilterStalled
        expr: |
          sum by (job, instance) (streamfilter_consumer_lag_messages) > 0
          and sum by (job, instance) (rate(streamfilter_messages_in_total[3m])) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} messages waiting, and takes none."
          runbook: docs/runbook.md#streamfilterstalled

      # In seconds of work, so that one threshold suits a slow plant and a fast one.
      - alert: StreamfilterLagging
        expr: |
          sum by (job) (streamfilter_consumer_lag_messages)
          / (sum by (job) (rate(streamfilter_messages_in_total[5m])) > 0) > 120
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} needs {{ $value | humanizeDuration }} to clear its backlog."
          runbook: docs/runbook.md#streamfilterlagging

      # Raise the 15 minutes for streams that report less often.
      - alert: StreamfilterStreamSilent
        expr: |
          time() - max by (job, stream) (streamfilter_last_record_timestamp_seconds) > 15 * 60
          unless max by (job, stream) (streamfilter_maintenance_share) == 1
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} has sent nothing for {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#streamfilterstreamsilent

      # These three carry the label `kind`, so that faults go to technicians and events to operators.
      - alert: StreamfilterSensorFault
        expr: max by (job, stream, kind, sensor, cause) (streamfilter_open_incidents{kind="fault"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }} in {{ $labels.stream }} has a fault: {{ $labels.cause }}."
          runbook: docs/runbook.md#streamfiltersensorfault

      - alert: StreamfilterProcessEvent
        expr: max by (job, stream, kind) (streamfilter_open_incidents{kind="event"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Related sensors in {{ $labels.stream }} have moved together, beyond what is usual.
          runbook: docs/runbook.md#streamfilterprocessevent

      - alert: StreamfilterOutage
        expr: max by (job, stream, kind) (streamfilter_open_incidents{kind="outage"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} has had an outage of all its sensors.
          runbook: docs/runbook.md#streamfilteroutage

      - alert: StreamfilterSensorFailing
        expr: max by (job, stream, sensor) (streamfilter_sensor_down_records) >= 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }} in {{ $labels.stream }} has been bad for {{ $value }} records."
          runbook: docs/runbook.md#streamfiltersensorfailing

      # Over 5% of the readings, and three times the share of the day before.
      - alert: StreamfilterRepairsRising
        expr: |
          (
            sum by (job, stream) (rate(streamfilter_sensor_bad_readings_total[30m]))
            / sum by (job, stream) (rate(streamfilter_sensor_readings_total[30m])) > 0.05
          ) > 3 * (
            sum by (job, stream) (rate(streamfilter_sensor_bad_readings_total[1d] offset 1h))
            / sum by (job, stream) (rate(streamfilter_sensor_readings_total[1d] offset 1h))
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the readings in {{ $labels.stream }} are bad."
          runbook: docs/runbook.md#streamfilterrepairsrising

      - alert: StreamfilterRefitsRejected
        expr: |
          sum by (job, stream) (increase(streamfilter_refits_total{outcome!="accepted"}[6h])) >= 3
          unless sum by (job, stream) (increase(streamfilter_refits_total{outcome="accepted"}[6h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} has accepted none of its refits in 6 hours.
          runbook: docs/runbook.md#streamfilterrefitsrejected

      # These three also fire on a count from before a replica's first scrape, which shows no increase.
      - alert: StreamfilterInputSkipped
        expr: |
          sum by (job) (increase(streamfilter_skipped_offsets_total[1h])) > 0
          or sum by (job) (
            streamfilter_skipped_offsets_total unless streamfilter_skipped_offsets_total offset 1h
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: Retention deleted input before {{ $labels.job }} had read it.
          runbook: docs/runbook.md#streamfilterinputskipped

      - alert: StreamfilterSessionLost
        expr: |
          sum by (job) (increase(streamfilter_sessions_lost_total[1h])) > 0
          or sum by (job) (
            streamfilter_sessions_lost_total unless streamfilter_sessions_lost_total offset 1h
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: The MQTT broker forgot the session of {{ $labels.job }}, and what waited in it.
          runbook: docs/runbook.md#streamfiltersessionlost

      - alert: StreamfilterDeadLetters
        expr: |
          sum by (job, reason) (increase(streamfilter_dead_letters_total[15m])) > 0
          or sum by (job, reason) (
            streamfilter_dead_letters_total unless streamfilter_dead_letters_total offset 15m
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot read or write some messages: {{ $labels.reason }}."
          runbook: docs/runbook.md#streamfilterdeadletters
