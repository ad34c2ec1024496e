# Examples: set the thresholds and the severities to suit your team.
groups:
  - name: recovery-console
    rules:
      - alert: RecoveryConsoleDown
        expr: up{job="recovery-console"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The console does not answer, so no agent gets a permit.
      - alert: RecoveryDatabaseDown
        expr: recovery_database_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The console cannot use its database, so no agent gets a permit.
      - alert: RecoveryBrokerDown
        expr: recovery_broker_up == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Redis is away. Look-ups start late, and all else goes on.
      - alert: RecoveryNothingSweeps
        expr: recovery_last_sweep_age_seconds > 60
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No worker is sweeping, so dead runs go unnoticed. Check beat and the workers.
      - alert: RecoveryLookupsBehind
        expr: recovery_queue_oldest_age_seconds{queue="lookups"} > 600
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Look-ups are ten minutes late. See the Destinations page.
      - alert: RecoveryLookupsUnanswered
        expr: >-
          sum(increase(recovery_lookups_total{answer="unknown"}[30m])) > 10
          and sum(increase(recovery_lookups_total{answer="unknown"}[30m]))
          / sum(increase(recovery_lookups_total[30m])) > 0.5
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Most look-ups learn nothing. See the Destinations page.
      - alert: RecoveryDestinationPaused
        expr: recovery_destinations_paused > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: A destination is not being asked. See the Destinations page.
      - alert: RecoveryOutcomeUnknownForLong
        expr: recovery_queue_oldest_age_seconds{queue="unknown"} > 3600
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: An action's outcome has been unknown for an hour, and needs an operator.
      - alert: RecoveryApprovalWaitsForLong
        expr: recovery_queue_oldest_age_seconds{queue="approvals"} > 14400
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: An action has waited four hours for an approver.
      - alert: RecoveryPermitsSlow
        expr: histogram_quantile(0.95, rate(recovery_permit_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: One permit in twenty takes more than half a second.
      - alert: RecoverySealingLags
        expr: recovery_sealing_lag_seconds > 300
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Audit entries are not being sealed. Run recovery-console audit status.
      - alert: RecoveryAuditLogForked
        expr: recovery_audit_log_forked == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The audit log disagrees with its last signed head. It was restored or altered.
