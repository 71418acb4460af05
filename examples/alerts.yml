# Prometheus alert rules for `streamtrack watch --metrics-port`.
# Check them with `promtool check rules examples/alerts.yml`.
groups:
  - name: streamtrack
    rules:
      # No `for` is needed here: the tracker has already weighed the noise, and its alarm does not flap.
      - alert: LimitCrossed
        expr: streamtrack_alarmed == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.key }} has crossed its limit"

      - alert: LimitNear
        expr: streamtrack_time_left_seconds < 86400 and streamtrack_alarmed == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.key }} is expected to cross its limit in {{ $value | humanizeDuration }}"

      - alert: SensorSilent
        expr: streamtrack_last_reading_age_seconds > 900
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.key }} has sent no usable reading for {{ $value | humanizeDuration }}"

      - alert: ReadingsSetAside
        expr: >
          rate(streamtrack_bad_readings_total[15m]) + rate(streamtrack_late_readings_total[15m])
          > 0.05 * rate(streamtrack_readings_total[15m])
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Many readings are bad or late: see the log of streamtrack watch"

      - alert: WatchIsDeaf
        expr: streamtrack_source_up == 0 or absent(streamtrack_source_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "streamtrack watch is down, or cannot reach its broker"
