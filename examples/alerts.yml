# Prometheus alert rules. They take one scrape job to be one path of one database, and
# every candidate to be scraped (`run` and `switch` need --listen). Alert on `up` as well.
groups:
  - name: pgbaton
    rules:
      - alert: PgbatonNoLeader
        # A group that every node has left stays listed, and is no cause for alarm.
        expr: >
          max by (job, group) (pgbaton_has_leader) == 0
          and max by (job, group) (pgbaton_is_candidate) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} has no leader"
          description: "`pgbaton status` shows its candidates and what holds up its guard."

      - alert: PgbatonNoStandby
        expr: sum by (job, group) (pgbaton_is_candidate) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has one candidate, so nobody can take over"

      - alert: PgbatonLeaderFlapping
        expr: max by (job, group) (increase(pgbaton_leader_changes_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} keeps changing its leader"
          description: "`pgbaton history` says why each leadership ended."

      - alert: PgbatonDatabaseDown
        expr: pgbaton_db_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database"
          description: "Its log has the cause, and `pgbaton doctor` says what to do."

      - alert: PgbatonCannotRideOut
        expr: pgbaton_ride_out_seconds > 0 and pgbaton_ride_out_left_seconds == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} would stop leading in an outage, despite `ride-out`"
          description: "It has no witness, and `pgbaton doctor` says why."

      - alert: PgbatonSlowBeats
        expr: pgbaton_last_beat_duration_seconds > pgbaton_lease_seconds / 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over a tenth of its lease to renew it"

      - alert: PgbatonTuplesDropped
        expr: increase(pgbaton_tuples_dropped_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} dropped tuples of {{ $labels.group }} that it still owed"
          description: "Raise the group's `buffer`, or the node's `memory`."

      - alert: PgbatonTuplesLost
        expr: increase(pgbaton_tuples_lost_total[5m]) + increase(pgbaton_replay_gaps_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Tuples of {{ $labels.group }} may have been lost in a takeover"
          description: "The log of {{ $labels.instance }} has the cause."

      - alert: PgbatonConsumersCutOff
        expr: increase(pgbaton_consumers_cut_off_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cut off a consumer of {{ $labels.group }}"

      - alert: PgbatonConsumerFallingBehind
        expr: max by (job, group, consumer) (pgbaton_consumer_lag_ratio) >= 0.8
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.consumer }} is about to miss tuples of {{ $labels.group }}, or has"
          description: "Start it or speed it up, or raise `journal` and `journal-size`."

      - alert: PgbatonLeaderUnreachable
        expr: pgbaton_leaders_unreachable > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Consumers on {{ $labels.instance }} wait for a leader that it cannot reach"
          description: "Its log has the cause, and `pgbaton doctor` checks every node's URL."

      - alert: PgbatonRequestsRefused
        expr: increase(pgbaton_http_refusals_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at its limit of connections or streams"
