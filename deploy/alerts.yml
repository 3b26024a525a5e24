# Example Prometheus rules, for a scrape job named eventbus. See docs/observability.md.
groups:
  - name: eventbus
    rules:
      - alert: EventbusUnreachable
        expr: up{job="eventbus"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          description: Check that the process runs, and that the scrape has a token with the read scope.

      - alert: EventbusNotReady
        # A replica that has waited for NATS since its start has no readiness series yet.
        expr: eventbus_build_info unless on (job, instance) eventbus_ready == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot store events"
          description: GET /readyz gives the reason. Usually NATS has no majority, or the disk is full.

      - alert: EventbusNotDelivering
        expr: sum by (job, bus) (eventbus_shards_owned) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica delivers the events of the bus {{ $labels.bus }}
          description: Look for "a shard could not be started" in the replicas' logs.

      - alert: EventbusRefusingEvents
        expr: sum by (job, bus) (rate(eventbus_ingested_events_total{outcome="refused"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The bus {{ $labels.bus }} refuses {{ $value | humanize }} events a second
          description: The store is full, away or too slow. The answers that producers get say which.

      - alert: EventbusEventsLost
        expr: sum by (job, bus) (increase(eventbus_lost_events_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A storage limit ended events of the bus {{ $labels.bus }} without a dead letter
          description: The log line "events were lost" has the subscription, the positions and the reason.

      - alert: EventbusTurningRequestsAway
        expr: sum by (job, instance, code) (rate(eventbus_http_refusals_total{code=~"429|5.."}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps answering {{ $labels.code }}"
          description: For 429 add replicas or slow the producers, for 503 check NATS, and for 500 read the log.

      - alert: EventbusSourceOnlyRefuses
        # Strangers can cause refusals at any time, so those alone are no fault.
        expr: |
          sum by (job, source) (increase(eventbus_source_refusals_total[30m])) > 0
          unless sum by (job, source) (increase(eventbus_source_events_total[30m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The source {{ $labels.source }} refuses everything that comes
          description: '"eventbus sources status" has the reasons. Often the sender has another secret.'

      - alert: EventbusSourceFailing
        expr: max by (job, source) (eventbus_source_reader_state{state="failing"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The source {{ $labels.source }} cannot read its NATS stream
          description: '"eventbus sources status" has the cause. Messages wait in the stream for as long as that keeps them.'

      - alert: EventbusSchemaViolations
        expr: sum by (job, bus, type) (increase(eventbus_schema_violations_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events of the type {{ $labels.type }} on the bus {{ $labels.bus }} do not fit their schema
          description: '"eventbus types get" shows the last one, with its source and the bad value''s pointer.'

      - alert: EventbusSlowWrites
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(eventbus_log_write_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Writes of {{ $labels.instance }} take up to {{ $value | humanizeDuration }}
          description: Producers wait for them. Check the disks, and the network between the NATS nodes.

      - alert: EventbusRouterLagging
        expr: max by (job, bus) (eventbus_router_lag_events) > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} events of the bus {{ $labels.bus }} wait to be matched"
          description: Check the replicas' CPU, and look for subscriptions whose status says that they are not indexed.

      - alert: EventbusBacklogGrowing
        expr: |
          sum by (job, bus) (eventbus_backlog_events) > 10000
          and sum by (job, bus) (delta(eventbus_backlog_events[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The backlog of the bus {{ $labels.bus }} has grown to {{ $value | humanize }}
          description: Sinks are slow, down or paused. "eventbus subscriptions list" shows each one's backlog.

      - alert: EventbusSinksDown
        expr: sum by (job, bus) (eventbus_subscriptions{state="down"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The sinks of {{ $value }} subscriptions of the bus {{ $labels.bus }} are down
          description: >-
            "eventbus subscriptions list --state down" names them, with their backlogs. Where nothing waits, the sink is not tried
            until the next event. Once it is mended, redrive the dead letters or resume the subscription.

      - alert: EventbusSubscriptionsStalled
        expr: sum by (job, bus) (eventbus_subscriptions{state="stalled"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The store fails {{ $value }} subscriptions of the bus {{ $labels.bus }}
          description: Their events wait. "eventbus subscriptions list --state stalled" names them, and each status has the cause.

      - alert: EventbusFilterErrors
        expr: sum by (job, bus) (increase(eventbus_filter_errors_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Filters fail on events of the bus {{ $labels.bus }}, so those may not be delivered
          description: A producer may have changed the shape of its events. Look for filter errors in "eventbus subscriptions list".

      - alert: EventbusStoreDamaged
        # Most damage is found at the start, before the first scrape, which increase() would miss.
        expr: eventbus_damage_total > 0 unless eventbus_damage_total == eventbus_damage_total offset 1h
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} found damage in its store: {{ $labels.kind }}"
          description: Run "eventbus damage" to see what was found and what it cost, and look into the disk or the NATS server.

      - alert: EventbusDeadLetters
        expr: sum by (job, bus) (increase(eventbus_deadletters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events of the bus {{ $labels.bus }} became dead letters
          description: Read their reasons with "eventbus deadletters list", remove the cause, and redrive them.

      - alert: EventbusDeadLettersExpired
        expr: sum by (job, bus) (increase(eventbus_deadletters_expired_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Dead letters of the bus {{ $labels.bus }} expired without being redriven
          description: Dead letters are kept for 30 days. Redrive the others before they go too.

      - alert: EventbusLogNearlyFull
        # Trimming holds a log near 0.8 of its limit.
        expr: max by (job, bus) (eventbus_log_bytes / eventbus_log_limit_bytes) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The log of the bus {{ $labels.bus }} is {{ $value | humanizePercentage }} full
          description: Its oldest events cannot be trimmed yet. Raise the bus's maxbytes before ingest is refused.

      - alert: EventbusStoreNearlyFull
        expr: max by (job, store) (eventbus_store_bytes / eventbus_store_limit_bytes) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.store }} store is {{ $value | humanizePercentage }} full
          description: Drain it, or raise --max-{{ $labels.store }}.
