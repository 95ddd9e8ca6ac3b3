# Alert rules for Prometheus. Each controller of a fleet gives the same gauges, hence max.
groups:
  - name: krikri
    rules:
      - alert: KrikriControllerDown
        expr: up{job="krikri"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The controller {{ $labels.instance }} does not answer. Hosts run on from their caches."

      - alert: KrikriHostsFailing
        expr: sum by (job) (max by (job, state) (krikri_hosts{state=~"failed|unreachable|refused|interrupted"})) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Hosts whose runs keep failing: {{ $value }}. See krikri-controller recap."

      - alert: KrikriHostsSilent
        expr: max by (job) (krikri_hosts{state="silent"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Hosts that have stopped calling: {{ $value }}. See krikri-controller hosts --state silent."

      - alert: KrikriReleaseHalted
        expr: max by (job) (krikri_releases_halted) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A release is halted, and repairs nothing meanwhile. See krikri-controller releases.

      - alert: KrikriRolloutSlow
        expr: max by (job) (krikri_releases_rolling_out) > 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: Hosts have had a release to run for six hours. See krikri-controller hosts --state pending,waiting.

      - alert: KrikriDrift
        expr: max by (job) (krikri_hosts_drifting) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Hosts that change on every run: {{ $value }}. See krikri-controller hosts --drift."

      - alert: KrikriHostKeyCloned
        expr: max by (job) (krikri_hosts_cloned) > 0
        labels: {severity: critical}
        annotations:
          summary: A host's key is in use on two machines. See krikri-controller hosts.

      - alert: KrikriRequestsFailing
        expr: |
          sum by (job, instance) (rate(krikri_requests_total{code=~"internal|busy"}[5m]))
            / sum by (job, instance) (rate(krikri_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The controller {{ $labels.instance }} fails or turns away over 5% of its requests."

      - alert: KrikriWebhookFailing
        expr: max by (job) (krikri_webhook_pending) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook does not take its alerts. The controller's log says why.
