# For `promtool test rules`. Workers a and b belong to one app.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy app raises nothing, even when a restart takes posted clicks off its totals
    interval: 1m
    input_series:
      - {series: 'up{job="cooccur", instance="a"}', values: 1x90}
      - {series: 'up{job="cooccur", instance="b"}', values: 1x70 0 0 1x17}
      - {series: 'up{job="other", instance="c"}', values: 0x90}
      - {series: 'cooccur_answering{job="cooccur", instance="a"}', values: 1x70 0 0 1x17}
      - {series: 'cooccur_model_lag_records{job="cooccur", instance="a"}', values: 5000x90}
      - {series: 'cooccur_model_stale_seconds{job="cooccur", instance="a"}', values: 1x90}
      - {series: 'cooccur_model_accepted_clicks{job="cooccur", instance="a"}', values: 0+1000x90}
      - {series: 'cooccur_model_rejected_records{job="cooccur", instance="a", reason="no_user"}', values: 90000+30x70 91000+30x19}
      - {series: 'cooccur_model_rejected_records{job="cooccur", instance="b", reason="no_user"}', values: 90000+30x70 91000+30x19}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 90m, exp_samples: []}

  - name: trouble with the model fires once, not once for each worker
    interval: 1m
    input_series:
      - {series: 'cooccur_model_lag_records{job="cooccur", instance="a"}', values: 1+1000x30}
      - {series: 'cooccur_model_lag_records{job="cooccur", instance="b"}', values: 1+1000x30}
      - {series: 'cooccur_model_stale_seconds{job="cooccur", instance="a"}', values: 0+60x30}
      - {series: 'cooccur_model_stale_seconds{job="cooccur", instance="b"}', values: 0+60x30}
      - {series: 'cooccur_model_accepted_clicks{job="cooccur", instance="a"}', values: 0+1000x30}
      - {series: 'cooccur_model_accepted_clicks{job="cooccur", instance="b"}', values: 0+1000x30}
      - {series: 'cooccur_model_rejected_records{job="cooccur", instance="a", reason="bad_time"}', values: 0+100x30}
      - {series: 'cooccur_model_rejected_records{job="cooccur", instance="b", reason="bad_time"}', values: 0+100x30}
      - {series: 'cooccur_model_rejected_records{job="cooccur", instance="a", reason="no_user"}', values: 7x30}
      - {series: 'cooccur_model_source_gaps{job="cooccur", instance="a"}', values: 0x10 1x19}
      - {series: 'cooccur_model_source_gaps{job="cooccur", instance="b"}', values: 0x10 1x19}
    promql_expr_test:
      - expr: &firing sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="CooccurBehind"}', value: 1}
          - {labels: '{alertname="CooccurRejecting", reason="bad_time"}', value: 1}
          - {labels: '{alertname="CooccurClicksLost"}', value: 1}

  - name: Kafka is down, so lag is unknown
    interval: 1m
    input_series:
      - {series: 'cooccur_answering{job="cooccur", instance="a"}', values: 1x30}
      - {series: 'cooccur_answering{job="cooccur", instance="b"}', values: 1x30}
      - {series: 'cooccur_model_lag_records{job="cooccur", instance="a"}', values: 0 stale}
      - {series: 'cooccur_model_stale_seconds{job="cooccur", instance="a"}', values: 0+60x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="CooccurKafkaUnreachable"}', value: 1}

  - name: one worker is down, and the other cannot restore
    interval: 1m
    input_series:
      - {series: 'up{job="cooccur", instance="a"}', values: 0x30}
      - {series: 'up{job="cooccur", instance="b"}', values: 1x30}
      - {series: 'cooccur_ready{job="cooccur", instance="b"}', values: 0x30}
      - {series: 'cooccur_answering{job="cooccur", instance="b"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="CooccurWorkerDown", instance="a"}', value: 1}
          - {labels: '{alertname="CooccurWorkerNotReady", instance="b"}', value: 1}
          - {labels: '{alertname="CooccurNotAnswering"}', value: 1}

  - name: clicks have stopped, and queries fail
    interval: 1m
    input_series:
      - {series: 'cooccur_model_accepted_clicks{job="cooccur", instance="a"}', values: 500x70}
      - {series: 'cooccur_request_seconds_count{job="cooccur", instance="a", code="500"}', values: 0x40 1+1x29}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="CooccurNoNewClicks"}', value: 1}
          - {labels: '{alertname="CooccurServerErrors"}', value: 1}

  - name: a gap that shows after a long outage fires, and then stops
    interval: 1m
    input_series:
      - {series: 'cooccur_model_source_gaps{job="cooccur", instance="a"}', values: 0x10 _x200 1x100}
    promql_expr_test:
      - expr: *firing
        eval_time: 220m
        exp_samples:
          - {labels: '{alertname="CooccurClicksLost"}', value: 1}
      - {expr: *firing, eval_time: 300m, exp_samples: []}
