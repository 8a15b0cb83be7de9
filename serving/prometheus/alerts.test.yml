# promtool test rules alerts.test.yml
# Every rule must fire for the model `ill`, and none for `well`.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'fitserve_model_ready{model="ill"}', values: 0x40}
      - {series: 'fitserve_model_ready{model="well"}', values: 1x37 0 0 0}
      - {series: 'fitserve_requests_total{model="ill", status="200"}', values: 0+75x40}
      - {series: 'fitserve_requests_total{model="ill", status="400"}', values: 0+20x40}
      - {series: 'fitserve_requests_total{model="ill", status="503"}', values: 0+5x40}
      - {series: 'fitserve_requests_total{model="well", status="200"}', values: 0+1000x40}
      - {series: 'fitserve_requests_total{model="well", status="400"}', values: 0+20x40}
      - {series: 'fitserve_requests_total{model="well", status="503"}', values: 0+5x40}
      - {series: 'fitserve_request_seconds_bucket{model="ill", le="1.0"}', values: 0+90x40}
      - {series: 'fitserve_request_seconds_bucket{model="ill", le="2.5"}', values: 0+100x40}
      - {series: 'fitserve_request_seconds_bucket{model="ill", le="+Inf"}', values: 0+100x40}
      - {series: 'fitserve_request_seconds_bucket{model="well", le="1.0"}', values: 0+999x40}
      - {series: 'fitserve_request_seconds_bucket{model="well", le="+Inf"}', values: 0+1000x40}
      - {series: 'fitserve_drift_score{model="ill", version="1", column="area"}', values: 0.5x40}
      - {series: 'fitserve_drift_score{model="well", version="1", column="area"}', values: 0.1x40}
      - {series: 'fitserve_prediction_drift_score{model="ill", version="1"}', values: 0.5x40}
      - {series: 'fitserve_prediction_drift_score{model="well", version="1"}', values: 0x30 0.5x9}
      - {series: 'fitserve_records_total{model="ill", fate="dropped"}', values: 0+1x40}
      - {series: 'fitserve_records_total{model="well", fate="dropped"}', values: 7x40}
      - {series: 'fitserve_stated_error{model="ill", version="1", role="released"}', values: 10x40}
      - {series: 'fitserve_stated_coverage{model="ill", version="1", role="released"}', values: 0.9x40}
      - {series: 'fitserve_live_error{model="ill", version="1", role="released", span="recent"}', values: 20x40}
      - {series: 'fitserve_live_coverage{model="ill", version="1", role="released", span="recent"}', values: 0.6x40}
      - {series: 'fitserve_live_rows{model="ill", version="1", role="released", span="recent"}', values: 300x40}
      # A bad shadow harms no caller, and a few rows prove nothing.
      - {series: 'fitserve_stated_error{model="well", version="2", role="shadow"}', values: 10x40}
      - {series: 'fitserve_live_error{model="well", version="2", role="shadow", span="recent"}', values: 20x40}
      - {series: 'fitserve_live_rows{model="well", version="2", role="shadow", span="recent"}', values: 300x40}
      - {series: 'fitserve_stated_error{model="well", version="1", role="released"}', values: 10x40}
      - {series: 'fitserve_live_error{model="well", version="1", role="released", span="recent"}', values: 20x40}
      - {series: 'fitserve_live_rows{model="well", version="1", role="released", span="recent"}', values: 12x40}
    promql_expr_test:
      - expr: count by (model) (count by (model, alertname) (ALERTS{alertstate="firing"}))
        eval_time: 40m
        exp_samples: [{labels: '{model="ill"}', value: 9}]
    alert_rule_test:
      - alertname: FitserveLiveError
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, model: ill, version: "1"}
            exp_annotations: {summary: The recent error of ill version 1 is 2.0 times what training stated.}
