# promtool test rules docker/prometheus/alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: past break-even fires for a busy route that loses, and not for a winning or an idle one
    interval: 1m
    input_series:
      - {series: 'cascade_escalation_rate{instance="a", route="losing", unit="request"}', values: 0.9x60}
      - {series: 'cascade_escalation_rate{instance="a", route="losing", unit="item"}', values: 0.3x60}
      - {series: 'cascade_break_even_rate{instance="a", route="losing"}', values: 0.8x60}
      - {series: 'cascade_requests_total{instance="a", route="losing", outcome="escalated"}', values: 0+9x60}
      - {series: 'cascade_escalation_rate{instance="a", route="winning", unit="request"}', values: 0.4x60}
      - {series: 'cascade_break_even_rate{instance="a", route="winning"}', values: 0.8x60}
      - {series: 'cascade_requests_total{instance="a", route="winning", outcome="local"}', values: 0+9x60}
      - {series: 'cascade_escalation_rate{instance="a", route="idle", unit="request"}', values: 1x60}
      - {series: 'cascade_break_even_rate{instance="a", route="idle"}', values: 0.8x60}
      - {series: 'cascade_requests_total{instance="a", route="idle", outcome="escalated"}', values: 5x60}
    alert_rule_test:
      - {eval_time: 20m, alertname: CascadePastBreakEven, exp_alerts: []}
      - eval_time: 40m
        alertname: CascadePastBreakEven
        exp_alerts:
          - exp_labels: {route: losing, severity: warning}
            exp_annotations:
              summary: Route losing escalates so often that the flagship alone would be cheaper.

  - name: the budget alert ignores a short spike, and fires once for all replicas
    interval: 1m
    input_series:
      - {series: 'cascade_error_rate{instance="a", route="chat"}', values: 0.03x9 0.01x9 0.03x30}
      - {series: 'cascade_error_rate{instance="b", route="chat"}', values: 0.03x9 0.01x9 0.025x30}
      - {series: 'cascade_error_budget{instance="a", route="chat"}', values: 0.02x50}
      - {series: 'cascade_error_budget{instance="b", route="chat"}', values: 0.02x50}
      - {series: 'cascade_error_rate{instance="a", route="fixed"}', values: 0.5x50}
    alert_rule_test:
      - {eval_time: 25m, alertname: CascadeBudgetAtRisk, exp_alerts: []}
      - eval_time: 40m
        alertname: CascadeBudgetAtRisk
        exp_alerts:
          - exp_labels: {route: chat, severity: warning}
            exp_annotations:
              summary: The measured error of route chat is 150% of its budget.

  - name: drift fires on a reset and clears by itself, and a restart is no reset
    interval: 1m
    input_series:
      - {series: 'cascade_resets_total{instance="a", route="chat", cause="drift"}', values: 0x9 1x60}
      - {series: 'cascade_resets_total{instance="a", route="chat", cause="model"}', values: 3x9 0x60}
    alert_rule_test:
      - {eval_time: 5m, alertname: CascadeDrift, exp_alerts: []}
      - eval_time: 12m
        alertname: CascadeDrift
        exp_alerts:
          - exp_labels: {route: chat, cause: drift, severity: warning}
            exp_annotations:
              summary: A task of route chat went back to shadow (cause drift).
      - {eval_time: 45m, alertname: CascadeDrift, exp_alerts: []}

  - name: outages fire once they have lasted
    interval: 1m
    input_series:
      - {series: 'cascade_backend_up{instance="a", backend="ollama"}', values: 1 0x20}
      - {series: 'cascade_backend_up{instance="b", backend="ollama"}', values: 1x21}
      - {series: 'cascade_backend_up{instance="a", backend="openai"}', values: 1 0 0 1x18}
      - {series: 'cascade_store_up{instance="a"}', values: 1 0x20}
      - {series: 'cascade_store_up{instance="b"}', values: 1x21}
      - {series: 'up{instance="c", job="cascadegate"}', values: 1 0x20}
      - {series: 'up{instance="d", job="other"}', values: 0x21}
    alert_rule_test:
      - {eval_time: 2m, alertname: CascadeRungDown, exp_alerts: []}
      - {eval_time: 2m, alertname: CascadeStoreDown, exp_alerts: []}
      - {eval_time: 2m, alertname: CascadeProxyDown, exp_alerts: []}
      - eval_time: 10m
        alertname: CascadeRungDown
        exp_alerts:
          - exp_labels: {backend: ollama, severity: critical}
            exp_annotations: {summary: Backend ollama is failing.}
      - eval_time: 10m
        alertname: CascadeStoreDown
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: The store takes no writes from a.}
      - eval_time: 10m
        alertname: CascadeProxyDown
        exp_alerts:
          - exp_labels: {instance: c, severity: critical}
            exp_annotations: {summary: The proxy at c does not answer.}
