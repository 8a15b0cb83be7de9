# Add this file to Prometheus's `rule_files`. docs/monitoring.md says what to do about each alert.
groups:
  - name: fitserve
    rules:
      - alert: FitserveModelNotReady
        expr: min by (model) (fitserve_model_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The released version of {{ $labels.model }} does not answer rightly.

      - alert: FitserveErrors
        expr: >-
          sum by (model) (rate(fitserve_requests_total{status=~"5.."}[5m]))
          / sum by (model) (rate(fitserve_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.model }} fail."

      - alert: FitserveRefusals
        expr: >-
          sum by (model) (rate(fitserve_requests_total{model!="", status=~"400|413"}[15m]))
          / sum by (model) (rate(fitserve_requests_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.model }} are refused."

      - alert: FitserveSlow
        expr: histogram_quantile(0.99, sum by (model, le) (rate(fitserve_request_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One request in 100 to {{ $labels.model }} takes over a second.

      - alert: FitserveInputDrift
        expr: max by (model, column) (fitserve_drift_score) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The column {{ $labels.column }} of {{ $labels.model }} has shifted from the training rows.

      - alert: FitservePredictionDrift
        expr: max by (model) (fitserve_prediction_drift_score) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The predictions of {{ $labels.model }} have shifted from those for the training rows.

      - alert: FitserveLiveError
        expr: >-
          max by (model, version, target) (fitserve_live_error{span="recent", role!="shadow"})
          / max by (model, version, target) (fitserve_stated_error) > 1.5
          and max by (model, version, target) (fitserve_live_rows{span="recent"}) >= 200
        labels: {severity: warning}
        annotations:
          summary: >-
            The recent error of {{ $labels.model }} version {{ $labels.version }} is
            {{ $value | printf "%.1f" }} times what training stated.

      - alert: FitserveLiveCoverage
        expr: >-
          max by (model, version, target) (fitserve_live_coverage{span="recent", role!="shadow"})
          < max by (model, version, target) (fitserve_stated_coverage) - 0.15
          and max by (model, version, target) (fitserve_live_rows{span="recent"}) >= 200
        labels: {severity: warning}
        annotations:
          summary: >-
            The intervals of {{ $labels.model }} version {{ $labels.version }} hold only
            {{ $value | humanizePercentage }} of the recent outcomes.

      - alert: FitserveRecordsDropped
        expr: sum by (model) (increase(fitserve_records_total{fate="dropped"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records of {{ $labels.model }} are being dropped. Is their disk full or slow?
