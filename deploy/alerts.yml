# Every worker reports the same cooccur_model_* figures. These rules take their max by job, so that an alert fires
# once for an app. docs/runbook.md says what to do about each.
groups:
  - name: cooccur
    rules:
      - record: job:cooccur_accepted_clicks:max
        expr: max by (job) (cooccur_model_accepted_clicks)
      - record: job_reason:cooccur_rejected_records:max
        expr: max by (job, reason) (cooccur_model_rejected_records)
      - record: job:cooccur_source_gaps:max
        expr: max by (job) (cooccur_model_source_gaps)

      - alert: CooccurWorkerDown
        expr: up{job=~"cooccur.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: CooccurWorkerNotReady
        expr: cooccur_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is still restoring, or has a fault. Its /readyz says which."

      - alert: CooccurNotAnswering
        expr: count by (job) (up{job=~"cooccur.*"}) unless max by (job) (cooccur_answering) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker of {{ $labels.job }} can answer for the whole model."

      - alert: CooccurKafkaUnreachable
        expr: max by (job) (cooccur_answering) == 1 unless max by (job) (cooccur_model_lag_records)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} cannot reach Kafka, and answers from the counts that it has."

      # Lag is in records, which differ in size a thousandfold, so time is the better measure.
      - alert: CooccurBehind
        expr: max by (job) (cooccur_model_stale_seconds) > 300 and max by (job) (cooccur_model_lag_records) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has not caught up with its topics for over 15 minutes."

      - alert: CooccurNoNewClicks
        expr: changes(job:cooccur_accepted_clicks:max[1h]) == 0 and job:cooccur_accepted_clicks:max offset 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has accepted no click for an hour."

      - alert: CooccurRejecting
        expr: >-
          delta(job_reason:cooccur_rejected_records:max[10m]) > on (job) group_left ()
          clamp_min(0.05 * delta(job:cooccur_accepted_clicks:max[10m]), 10)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} rejects more than 1 record for every 20 accepted, as {{ $labels.reason }}."

      # A gap stays in the status for good, so this fires only in its first hour. The long window reaches back past
      # the outage that caused it.
      - alert: CooccurClicksLost
        expr: >-
          job:cooccur_source_gaps:max > min_over_time(job:cooccur_source_gaps:max[14d])
          unless job:cooccur_source_gaps:max == job:cooccur_source_gaps:max offset 1h
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted clicks before {{ $labels.job }} read them. cooccur status lists the offsets."

      - alert: CooccurServerErrors
        expr: sum by (job) (rate(cooccur_request_seconds_count{code="500"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} answers with internal errors. Its log has the details."
