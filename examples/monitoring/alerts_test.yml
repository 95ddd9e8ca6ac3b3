# For promtool test rules.
rule_files: [alerts.yml]
tests:
  - name: two controllers do not count a host twice
    interval: 1m
    input_series:
      - {series: 'krikri_hosts{job="krikri", instance="a", state="failed"}', values: 2x30}
      - {series: 'krikri_hosts{job="krikri", instance="b", state="failed"}', values: 2x30}
      - {series: 'krikri_hosts{job="krikri", instance="a", state="refused"}', values: 1x30}
      - {series: 'krikri_hosts{job="krikri", instance="a", state="converged"}', values: 90x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: KrikriHostsFailing}
      - eval_time: 20m
        alertname: KrikriHostsFailing
        exp_alerts:
          - exp_labels: {job: krikri, severity: warning}
            exp_annotations: {summary: "Hosts whose runs keep failing: 3. See krikri-controller recap."}
