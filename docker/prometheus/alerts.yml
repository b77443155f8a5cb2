groups:
  - name: cascadegate
    rules:
      # The gauges keep their last values, so a replica with no traffic is left out.
      - alert: CascadePastBreakEven
        expr: |
          avg by (route) (
            (cascade_escalation_rate{unit="request"} - ignoring (unit) cascade_break_even_rate)
            and on (instance, route) rate(cascade_requests_total[10m]) > 0
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Route {{ $labels.route }} escalates so often that the flagship alone would be cheaper.

      # The rate is estimated from a few audits, so on a young task one wrong answer can lift it over the budget.
      - alert: CascadeBudgetAtRisk
        expr: max by (route) (cascade_error_rate / cascade_error_budget) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The measured error of route {{ $labels.route }} is {{ $value | humanizePercentage }} of its budget.

      - alert: CascadeDrift
        expr: sum by (route, cause) (increase(cascade_resets_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A task of route {{ $labels.route }} went back to shadow (cause {{ $labels.cause }}).

      - alert: CascadeRungDown
        expr: min by (backend) (cascade_backend_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Backend {{ $labels.backend }} is failing.

      - alert: CascadeStoreDown
        expr: min by (instance) (cascade_store_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The store takes no writes from {{ $labels.instance }}.

      - alert: CascadeProxyDown
        expr: min by (instance) (up{job="cascadegate"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The proxy at {{ $labels.instance }} does not answer.
