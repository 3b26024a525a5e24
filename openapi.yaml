openapi: 3.0.3
info:
  title: eventbus
  version: "1.0"
  description: |
    A CloudEvents bus. This API extends the CloudEvents Subscriptions API, whose clients work unchanged.

    Errors are RFC 9457 problems, except under `/topics/`. Lists are JSON arrays, paged with `limit` and `after` and joined by
    `Link: rel="next"`. Bodies other than events may be JSON or YAML, and an unknown field or query parameter is
    refused. Any body may be gzipped.

    When the server has tokens, each operation needs the scope in its `x-scope`. With `x-narrowing: none` it also needs a token that
    has no narrowing, and with `x-narrowing: buses` one that is narrowed at most to buses. What a token may not see does not exist
    for it: it gets 404, and lists and counts leave that out.
servers:
  - url: /
security:
  - bearer: []
  - {}
tags:
  - name: events
  - name: subscriptions
  - name: delivery
  - name: workers
  - name: eventgrid
    description: Publishing and pulling in the form of Azure Event Grid's namespaces. A topic is a bus, and a lock is a lease.
  - name: sources
    description: Webhooks of third parties, and other JetStream streams, as events.
  - name: types
    description: The event types that a bus has lately seen or that are declared for it, with JSON Schemas for their data.
  - name: buses
  - name: access
    description: Stored tokens, and tenants.
  - name: server

paths:
  /events:
    post:
      operationId: publish
      tags: [events]
      summary: Publish events to the bus "default"
      x-scope: publish
      security: [{bearer: []}, {accessToken: []}, {}]
      requestBody: {$ref: "#/components/requestBodies/Events"}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Problem"}
    options:
      operationId: validateWebhook
      tags: [events]
      summary: The CloudEvents webhook validation handshake
      x-scope: publish
      security: [{bearer: []}, {accessToken: []}, {}]
      parameters:
        - {$ref: "#/components/parameters/WebhookOrigin"}
      responses:
        "200": {$ref: "#/components/responses/Handshake"}
        default: {$ref: "#/components/responses/Problem"}

  /buses/{bus}/events:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
    post:
      operationId: publishToBus
      tags: [events]
      summary: Publish events to a bus
      x-scope: publish
      security: [{bearer: []}, {accessToken: []}, {}]
      requestBody: {$ref: "#/components/requestBodies/Events"}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Problem"}
    options:
      operationId: validateBusWebhook
      tags: [events]
      summary: The CloudEvents webhook validation handshake
      x-scope: publish
      security: [{bearer: []}, {accessToken: []}, {}]
      parameters:
        - {$ref: "#/components/parameters/WebhookOrigin"}
      responses:
        "200": {$ref: "#/components/responses/Handshake"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listEvents
      tags: [events]
      summary: Browse or search the log, or follow it live
      description: |
        One request scans at most 64 MiB of the log, for about a second, so a page may be short or empty and still have a
        next. To stop a search, do not follow the link. A filter that has not decided on one event within 10 s is a 400.

        With `Accept: text/event-stream` the answer is a live tail. It opens with an `id` and no data, from which a
        client can resume. Each later message has a position as its `id` and a
        StoredEvent on one line as its `data`. It begins after `Last-Event-ID` or `after`, else at `from`, else at
        the end of the log, and takes no `to`, `order` or `limit`. A comment is sent at once and every 15 seconds. If the tail
        fails, its last message is an `error` event whose data is a Problem.
      x-scope: read
      parameters:
        - {name: from, in: query, schema: {$ref: "#/components/schemas/Point"}, description: The oldest event to include.}
        - {name: to, in: query, schema: {$ref: "#/components/schemas/Point"}, description: The newest event to include.}
        - {name: after, in: query, schema: {$ref: "#/components/schemas/Position"}, description: "Go on past this position, in the direction of `order`."}
        - {name: source, in: query, schema: {type: string}}
        - {name: id, in: query, schema: {type: string}}
        - {name: type, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/EventFilter"}
        - {name: order, in: query, schema: {type: string, enum: [oldest, newest], default: oldest}}
        - {$ref: "#/components/parameters/Limit"}
        - {name: Last-Event-ID, in: header, schema: {$ref: "#/components/schemas/Position"}}
      responses:
        "200":
          description: A page of events, or the live tail.
          headers:
            Eventbus-Searched: {schema: {type: integer}, description: How many events this page looked at.}
            Eventbus-Progress: {schema: {type: integer, minimum: 0, maximum: 100}, description: "How much of the range is done, in percent. It is 100 on the last page."}
            Link: {$ref: "#/components/headers/Link"}
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/StoredEvent"}}
            text/event-stream:
              schema: {type: string}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /buses/{bus}/events/{position}:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
      - {$ref: "#/components/parameters/Position"}
    get:
      operationId: getEvent
      tags: [events]
      summary: Read one event
      x-scope: read
      responses:
        "200":
          description: The event.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StoredEvent"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /buses/{bus}/events/{position}/trace:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
      - {$ref: "#/components/parameters/Position"}
    get:
      operationId: traceEvent
      tags: [events]
      summary: What became of an event in each subscription
      x-scope: read
      parameters:
        - {name: subscription, in: query, schema: {type: string}, description: Ask about this subscription only.}
        - {$ref: "#/components/parameters/Limit"}
      responses:
        "200":
          description: The event and its fates. Subscriptions that matched come first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Trace"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /buses:
    get:
      operationId: listBuses
      tags: [buses]
      summary: List the buses
      x-scope: read
      parameters:
        - {name: all, in: query, schema: {type: boolean, default: false}, description: "List `.system` too, the bus of system events."}
      responses:
        "200":
          description: The buses.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Bus"}}
        default: {$ref: "#/components/responses/Problem"}

  /buses/{bus}:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
    get:
      operationId: getBus
      tags: [buses]
      summary: Read a bus
      x-scope: read
      responses:
        "200": {$ref: "#/components/responses/Bus"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putBus
      tags: [buses]
      summary: Create a bus, or change its settings
      description: Without a body the bus gets the defaults. A bus that was read can be written back as it is.
      x-scope: admin
      x-narrowing: none
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/BusSettings"}
          application/yaml:
            schema: {$ref: "#/components/schemas/BusSettings"}
      responses:
        "200": {$ref: "#/components/responses/Bus"}
        "201": {$ref: "#/components/responses/Bus"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteBus
      tags: [buses]
      summary: Delete a bus with its events and its types
      description: The bus "default", and a bus that has subscriptions or sources, cannot be deleted.
      x-scope: admin
      x-narrowing: none
      responses:
        "200": {$ref: "#/components/responses/Bus"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /buses/{bus}/types:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
    get:
      operationId: listEventTypes
      tags: [types]
      summary: List the types that are declared or were lately seen, by name
      description: A page has at most 200, and fewer if their schemas and examples are large.
      x-scope: read
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/After"}
      responses:
        "200":
          description: A page of types.
          headers:
            Link: {$ref: "#/components/headers/Link"}
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/EventType"}}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /buses/{bus}/types/{type}:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
      - {name: type, in: path, required: true, schema: {type: string, maxLength: 256}, description: Percent-encoded.}
    get:
      operationId: getEventType
      tags: [types]
      summary: Read a type that is declared or was lately seen
      x-scope: read
      responses:
        "200": {$ref: "#/components/responses/EventType"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putEventType
      tags: [types]
      summary: Declare a type, or replace its declaration
      description: A type that was read can be written back as it is.
      x-scope: admin
      x-narrowing: buses
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/EventType"}
          application/yaml:
            schema: {$ref: "#/components/schemas/EventType"}
      responses:
        "200": {$ref: "#/components/responses/EventType"}
        "201": {$ref: "#/components/responses/EventType"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteEventType
      tags: [types]
      summary: Delete a type's declaration
      description: Its events are still accepted, and no longer checked.
      x-scope: admin
      x-narrowing: buses
      responses:
        "200": {$ref: "#/components/responses/EventType"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /sources:
    get:
      operationId: listSources
      tags: [sources]
      summary: List all sources by name
      x-scope: read
      parameters:
        - {name: bus, in: query, schema: {type: string}, description: Only the sources of this bus.}
        - {$ref: "#/components/parameters/OfTenant"}
      responses:
        "200":
          description: The sources.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Source"}}
        default: {$ref: "#/components/responses/Problem"}

  /sources/{name}:
    parameters:
      - {$ref: "#/components/parameters/SourceName"}
    get:
      operationId: getSource
      tags: [sources]
      summary: Read a source, with its secrets masked
      x-scope: read
      responses:
        "200": {$ref: "#/components/responses/Source"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putSource
      tags: [sources]
      summary: Create a source, or replace its settings
      description: A source that was read can be written back as it is.
      x-scope: admin
      x-narrowing: buses
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Source"}
          application/yaml:
            schema: {$ref: "#/components/schemas/Source"}
      responses:
        "200": {$ref: "#/components/responses/Source"}
        "201": {$ref: "#/components/responses/Source"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteSource
      tags: [sources]
      summary: Delete a source
      description: Its events stay in the log.
      x-scope: admin
      x-narrowing: buses
      responses:
        "200": {$ref: "#/components/responses/Source"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /sources/{name}/status:
    parameters:
      - {$ref: "#/components/parameters/SourceName"}
    get:
      operationId: getSourceStatus
      tags: [sources]
      summary: What a source has accepted, and what it has refused and why
      x-scope: read
      responses:
        "200":
          description: The sum over all replicas, since each started.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SourceStatus"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /sources/{name}/events:
    parameters:
      - {$ref: "#/components/parameters/SourceName"}
    post:
      operationId: takeWebhook
      tags: [sources]
      summary: Where a source's sender posts
      description: |
        It needs no token and no known host name: the sender's signature admits it. The body has up to 4 MiB, and 5 s to
        arrive. An answer to Slack has no body, but for that to its `url_verification`.
      security: []
      requestBody:
        content:
          "*/*": {}
      responses:
        "200":
          description: The events are stored, or the handshake is answered.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Accepted"}
            text/plain:
              schema: {type: string}
        default:
          description: |
            401: the signature is missing or wrong, or its time is more than 5 minutes off. 400: a schema rejects the event.
            404: no such source. 408 and 413: the body is too slow or too large. 429 and 503: try again after `Retry-After`.
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
            text/plain:
              schema: {type: string}
    options:
      operationId: validateSourceWebhook
      tags: [sources]
      summary: The CloudEvents webhook validation handshake
      security: []
      parameters:
        - {$ref: "#/components/parameters/WebhookOrigin"}
      responses:
        "200": {$ref: "#/components/responses/Handshake"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions:
    get:
      operationId: getSubscriptions
      tags: [subscriptions]
      summary: List subscriptions by id
      x-scope: read
      parameters:
        - {$ref: "#/components/parameters/Search"}
        - {$ref: "#/components/parameters/OfBus"}
        - {$ref: "#/components/parameters/OfTenant"}
        - {$ref: "#/components/parameters/Label"}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000}, description: The size of a page. Without it the answer has them all.}
        - {$ref: "#/components/parameters/After"}
      responses:
        "200":
          description: The subscriptions.
          headers:
            Link: {$ref: "#/components/headers/Link"}
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Subscription"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createSubscription
      tags: [subscriptions]
      summary: Create a subscription
      x-scope: admin
      requestBody: {$ref: "#/components/requestBodies/Subscription"}
      responses:
        "201":
          description: The stored subscription.
          headers:
            Location: {required: true, schema: {type: string}}
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Subscription"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Problem"}
    options:
      operationId: getFeatures
      tags: [subscriptions]
      summary: Discover the methods
      x-scope: read
      responses:
        "200": {$ref: "#/components/responses/Methods"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    get:
      operationId: getSubscription
      tags: [subscriptions]
      summary: Read a subscription
      x-scope: read
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: updateSubscription
      tags: [subscriptions]
      summary: Replace a subscription
      description: |
        `name`, `bus` and `start` cannot change and may be left out. Writing `********` keeps a stored secret, unless
        the origin of the sink or the token endpoint changed.
      x-scope: admin
      parameters:
        - {$ref: "#/components/parameters/IfMatch"}
      requestBody: {$ref: "#/components/requestBodies/Subscription"}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/PreconditionFailed"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteSubscription
      tags: [subscriptions]
      summary: Delete a subscription, with its backlog and dead letters
      x-scope: admin
      parameters:
        - {$ref: "#/components/parameters/IfMatch"}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/PreconditionFailed"}
        default: {$ref: "#/components/responses/Problem"}
    options:
      operationId: getSubscriptionFeatures
      tags: [subscriptions]
      summary: Discover the methods
      x-scope: read
      responses:
        "200": {$ref: "#/components/responses/Methods"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/signingsecrets/rotate:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: rotateSigningSecret
      tags: [subscriptions]
      summary: Make a new signing secret, and let the old ones expire
      description: |
        A secret that an earlier rotation replaced keeps its expiry. If that leaves no room for the new one, or the
        protocol is not HTTP, the answer is 409 and nothing changes.
      x-scope: admin
      parameters:
        - {$ref: "#/components/parameters/IfMatch"}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RotationRequest"}
          application/yaml:
            schema: {$ref: "#/components/schemas/RotationRequest"}
      responses:
        "200":
          description: The new secret, which nothing shows again, and the keys now in force, with the new one first.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Rotation"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/PreconditionFailed"}
        default: {$ref: "#/components/responses/Problem"}

  /evaluate:
    post:
      operationId: evaluate
      tags: [subscriptions]
      summary: Try a subscription on an event, or on the log
      description: >-
        Stores and sends nothing. Give either `event` or `last`; no `sink` is needed. With `subscription` it tries a stored
        one. Any other field then replaces the stored field as a whole, and null removes it.
      x-scope: read
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/EvaluationRequest"}
          application/yaml:
            schema: {$ref: "#/components/schemas/EvaluationRequest"}
      responses:
        "200":
          description: An Evaluation for `event`, or a Sample for `last`. With `subscription` and other fields, the Sample is a backtest.
          content:
            application/json:
              schema:
                oneOf:
                  - {$ref: "#/components/schemas/Evaluation"}
                  - {$ref: "#/components/schemas/Sample"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Problem"}

  /statuses:
    get:
      operationId: listStatuses
      tags: [delivery]
      summary: List the status of subscriptions by id
      x-scope: read
      parameters:
        - {$ref: "#/components/parameters/Search"}
        - {$ref: "#/components/parameters/OfBus"}
        - {$ref: "#/components/parameters/OfTenant"}
        - {$ref: "#/components/parameters/Label"}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/State"}}
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/After"}
      responses:
        "200":
          description: A page of statuses.
          headers:
            Link: {$ref: "#/components/headers/Link"}
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Status"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/status:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    get:
      operationId: getStatus
      tags: [delivery]
      summary: A subscription's progress and health
      x-scope: read
      responses:
        "200": {$ref: "#/components/responses/Status"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/pause:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: pause
      tags: [delivery]
      summary: Stop sending; matches wait in the backlog
      x-scope: admin
      responses:
        "200": {$ref: "#/components/responses/Status"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/resume:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: resume
      tags: [delivery]
      summary: Send again, after a pause, a Retry-After or an outage
      x-scope: admin
      responses:
        "200": {$ref: "#/components/responses/Status"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/replay:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: replay
      tags: [delivery]
      summary: Deliver the matches in a range of the log again
      description: >-
        Progress shows in the status, and survives a restart. While one replay is still scanning, another is a 409.
        An event that it delivers loses its dead letter.
      x-scope: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ReplayRange"}
          application/yaml:
            schema: {$ref: "#/components/schemas/ReplayRange"}
      responses:
        "202": {$ref: "#/components/responses/Status"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/resend:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: resend
      tags: [delivery]
      summary: Deliver one event of the log once more
      description: >-
        If the subscription's present filter turns the event away, or the event still waits for it,
        that is a 409 whose fault points at `/force`, unless that is true. Once the event is
        delivered it loses its dead letter, if it has one.
      x-scope: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [position]
              properties:
                position: {$ref: "#/components/schemas/Position"}
                force: {type: boolean, default: false}
      responses:
        "202":
          description: The event, which is now queued. Its trace says what becomes of it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StoredEvent"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/retry:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: retry
      tags: [delivery]
      summary: Try one waiting retry now, or all
      description: >-
        It also ends a hold by Retry-After, and the wait for the next probe. It is a 409 while the subscription is paused,
        and for an event that does not wait for a retry.
      x-scope: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                position: {$ref: "#/components/schemas/Position"}
      responses:
        "200": {$ref: "#/components/responses/Status"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/test:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: sendTest
      tags: [delivery]
      summary: Send a test event to this subscription alone
      description: >-
        The event skips the filter, and is then transformed, signed and queued as any other. It has one attempt, and becomes a
        dead letter if that fails. Without `event` the bus
        makes one of the type `eventbus.test`. No list, tail or replay has it.
      x-scope: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                event: {$ref: "#/components/schemas/Event"}
      responses:
        "202":
          description: The event, which is now queued. The trace of its position says what becomes of it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StoredEvent"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/backlog:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    get:
      operationId: listBacklog
      tags: [delivery]
      summary: List the events that wait, and why
      description: >-
        They come about in the order in which they will go, at most 200 to a page. The cursor counts places in a queue, so
        while that moves, pages miss or repeat some. Events that the filter has yet to see are only counted, as the status's `lag`.
      x-scope: read
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/After"}
      responses:
        "200":
          description: A page of waiting events.
          headers:
            Link: {$ref: "#/components/headers/Link"}
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/WaitingEvent"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/attempts:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    get:
      operationId: listAttempts
      tags: [delivery]
      summary: Recent attempts, newest first
      x-scope: read
      parameters:
        - {name: outcome, in: query, schema: {type: string, enum: [failed, delivered, dropped]}}
        - {$ref: "#/components/parameters/Limit"}
      responses:
        "200":
          description: The attempts.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/deadletters:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    get:
      operationId: listDeadLetters
      tags: [delivery]
      summary: List dead letters, oldest first
      description: One request searches for about a second, so with a `filter` a page may be short or empty and still have a next.
      x-scope: read
      parameters:
        - {$ref: "#/components/parameters/Cause"}
        - {$ref: "#/components/parameters/LastStatus"}
        - {$ref: "#/components/parameters/GivenUpFrom"}
        - {$ref: "#/components/parameters/GivenUpTo"}
        - {$ref: "#/components/parameters/EventFilter"}
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/After"}
      responses:
        "200":
          description: A page of dead letters.
          headers:
            Link: {$ref: "#/components/headers/Link"}
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteDeadLetters
      tags: [delivery]
      summary: Delete all dead letters, or those given or selected
      description: Give either positions or selectors, all of which must then hold. A selector that is empty is refused.
      x-scope: admin
      parameters:
        - {name: position, in: query, explode: true, schema: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Position"}}}
        - {$ref: "#/components/parameters/Cause"}
        - {$ref: "#/components/parameters/LastStatus"}
        - {$ref: "#/components/parameters/GivenUpFrom"}
        - {$ref: "#/components/parameters/GivenUpTo"}
        - {$ref: "#/components/parameters/EventFilter"}
      responses:
        "200":
          description: How many were deleted.
          content:
            application/json:
              schema:
                type: object
                required: [deleted]
                properties:
                  deleted: {type: integer}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/deadletters/causes:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    get:
      operationId: listDeadLetterCauses
      tags: [delivery]
      summary: Count dead letters by cause and status
      x-scope: read
      parameters:
        - {$ref: "#/components/parameters/Cause"}
        - {$ref: "#/components/parameters/LastStatus"}
        - {$ref: "#/components/parameters/GivenUpFrom"}
        - {$ref: "#/components/parameters/GivenUpTo"}
      responses:
        "200":
          description: The groups, largest first.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/DeadLetterGroup"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/deadletters/redrive:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: redrive
      tags: [delivery]
      summary: Try all dead letters again, or those given or selected
      description: >-
        Give either `positions` or any of the selectors, all of which must then hold. With neither it takes them all, and with an
        empty list none. If one position is unknown, nothing is done.
        If the bus's log has little room or time, the request lasts as long as the sink takes, and the server sets it no
        time limit. Hanging up ends it: what was not redriven stays a dead letter, and the next request goes on from there.
      x-scope: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                positions: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Position"}}
                cause: {$ref: "#/components/schemas/DeadLetterCause"}
                status: {type: integer, minimum: 0, maximum: 999}
                from: {type: string, format: date-time}
                to: {type: string, format: date-time}
                filter:
                  oneOf:
                    - {$ref: "#/components/schemas/Filter"}
                    - {type: array, items: {$ref: "#/components/schemas/Filter"}}
      responses:
        "202":
          description: How many went back into the backlog.
          content:
            application/json:
              schema:
                type: object
                required: [redriven]
                properties:
                  redriven: {type: integer}
                  remaining:
                    type: integer
                    description: >-
                      How many of those asked for are still dead letters, because the subscription stopped delivering
                      while the log had no room for them, or the replica is stopping. Absent if there are none. With a filter,
                      it also counts those that the filter has not been tried on.
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/receive:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: receive
      tags: [workers]
      summary: Lease events of a pull subscription
      description: |
        Answers as soon as there is an event, or with none after `wait` or when the replica stops. An answer has at most
        8 MiB. The receipts in `ack` take effect first, even if the rest is then refused with 429 because too many workers wait.
      x-scope: consume
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                max: {type: integer, minimum: 1, maximum: 1000, default: 1}
                wait: {type: string, default: 0s, description: At most 2m.}
                lease: {type: string, description: "From 100ms to 12h; by default the subscription's `delivery.timeout`."}
                ack: {$ref: "#/components/schemas/Receipts"}
      responses:
        "200":
          description: The events that are now leased.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Messages"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/ack:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: ack
      tags: [workers]
      summary: Acknowledge events
      description: They count as delivered.
      x-scope: consume
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [receipts]
              properties:
                receipts: {$ref: "#/components/schemas/Receipts"}
      responses:
        "200": {$ref: "#/components/responses/Settlement"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/release:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: release
      tags: [workers]
      summary: Give events back
      description: Each is a failed attempt.
      x-scope: consume
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [receipts]
              properties:
                receipts: {$ref: "#/components/schemas/Receipts"}
                delay: {type: string, description: "When they come back, at most 24h; by default after the backoff."}
                reason: {type: string, description: "Shown in the attempts and the dead letter, up to 300 bytes."}
      responses:
        "200": {$ref: "#/components/responses/Settlement"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/reject:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: reject
      tags: [workers]
      summary: Give events up
      description: They become dead letters.
      x-scope: consume
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [receipts]
              properties:
                receipts: {$ref: "#/components/schemas/Receipts"}
                reason: {type: string, description: "Shown in the attempts and the dead letter, up to 300 bytes."}
      responses:
        "200": {$ref: "#/components/responses/Settlement"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /subscriptions/{id}/extend:
    parameters:
      - {$ref: "#/components/parameters/ID"}
    post:
      operationId: extend
      tags: [workers]
      summary: Extend leases
      description: The receipts stay the same.
      x-scope: consume
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [receipts]
              properties:
                receipts: {$ref: "#/components/schemas/Receipts"}
                lease: {type: string, description: "How long they run from now, from 100ms to 12h; by default the subscription's `delivery.timeout`."}
      responses:
        "200": {$ref: "#/components/responses/Settlement"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /topics/{bus}:publish:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
      - {$ref: "#/components/parameters/APIVersion"}
    post:
      operationId: gridPublish
      tags: [eventgrid]
      summary: Publish events to a topic
      x-scope: publish
      security: [{bearer: []}, {sharedAccessKey: []}, {accessToken: []}, {}]
      requestBody: {$ref: "#/components/requestBodies/Events"}
      responses:
        "200":
          description: The events are stored.
          content:
            application/json:
              schema: {type: object, additionalProperties: false}
        default: {$ref: "#/components/responses/GridError"}

  /topics/{bus}/eventsubscriptions/{id}:receive:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
      - {$ref: "#/components/parameters/ID"}
      - {$ref: "#/components/parameters/APIVersion"}
    post:
      operationId: gridReceive
      tags: [eventgrid]
      summary: Lock events of a pull subscription
      description: Answers as soon as there is an event. The locks run for the subscription's `delivery.timeout`.
      x-scope: consume
      security: [{bearer: []}, {sharedAccessKey: []}, {}]
      parameters:
        - {name: maxEvents, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1}}
        - {name: maxWaitTime, in: query, schema: {type: integer, minimum: 0, maximum: 120, default: 60}, description: In seconds.}
      responses:
        "200":
          description: The events that are now locked.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/GridEvents"}
        default: {$ref: "#/components/responses/GridError"}

  /topics/{bus}/eventsubscriptions/{id}:acknowledge:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
      - {$ref: "#/components/parameters/ID"}
      - {$ref: "#/components/parameters/APIVersion"}
    post:
      operationId: gridAcknowledge
      tags: [eventgrid]
      summary: Acknowledge locked events
      description: They count as delivered.
      x-scope: consume
      security: [{bearer: []}, {sharedAccessKey: []}, {}]
      requestBody: {$ref: "#/components/requestBodies/LockTokens"}
      responses:
        "200": {$ref: "#/components/responses/GridSettlement"}
        default: {$ref: "#/components/responses/GridError"}

  /topics/{bus}/eventsubscriptions/{id}:release:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
      - {$ref: "#/components/parameters/ID"}
      - {$ref: "#/components/parameters/APIVersion"}
    post:
      operationId: gridRelease
      tags: [eventgrid]
      summary: Give locked events back
      description: Each is a failed attempt.
      x-scope: consume
      security: [{bearer: []}, {sharedAccessKey: []}, {}]
      parameters:
        - {name: releaseDelayInSeconds, in: query, schema: {type: integer, minimum: 0, maximum: 86400, default: 0}}
      requestBody: {$ref: "#/components/requestBodies/LockTokens"}
      responses:
        "200": {$ref: "#/components/responses/GridSettlement"}
        default: {$ref: "#/components/responses/GridError"}

  /topics/{bus}/eventsubscriptions/{id}:reject:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
      - {$ref: "#/components/parameters/ID"}
      - {$ref: "#/components/parameters/APIVersion"}
    post:
      operationId: gridReject
      tags: [eventgrid]
      summary: Give locked events up
      description: They become dead letters.
      x-scope: consume
      security: [{bearer: []}, {sharedAccessKey: []}, {}]
      requestBody: {$ref: "#/components/requestBodies/LockTokens"}
      responses:
        "200": {$ref: "#/components/responses/GridSettlement"}
        default: {$ref: "#/components/responses/GridError"}

  /topics/{bus}/eventsubscriptions/{id}:renewLock:
    parameters:
      - {$ref: "#/components/parameters/Bus"}
      - {$ref: "#/components/parameters/ID"}
      - {$ref: "#/components/parameters/APIVersion"}
    post:
      operationId: gridRenewLock
      tags: [eventgrid]
      summary: Renew locks
      description: They run for the subscription's `delivery.timeout` from now, under the same tokens.
      x-scope: consume
      security: [{bearer: []}, {sharedAccessKey: []}, {}]
      requestBody: {$ref: "#/components/requestBodies/LockTokens"}
      responses:
        "200": {$ref: "#/components/responses/GridSettlement"}
        default: {$ref: "#/components/responses/GridError"}

  /whoami:
    get:
      operationId: whoami
      tags: [access]
      summary: Describe the request's token
      x-scope: any
      responses:
        "200":
          description: The caller.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Caller"}
        default: {$ref: "#/components/responses/Problem"}

  /tokens:
    get:
      operationId: listTokens
      tags: [access]
      summary: List the stored tokens that have not expired, by name
      x-scope: admin
      x-narrowing: none
      parameters:
        - {$ref: "#/components/parameters/OfTenant"}
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/After"}
      responses:
        "200":
          description: A page of tokens.
          headers:
            Link: {$ref: "#/components/headers/Link"}
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Token"}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createToken
      tags: [access]
      summary: Make a stored token
      description: A bus without tokens answers 403. A name that is taken is 409.
      x-scope: admin
      x-narrowing: none
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TokenRequest"}
      responses:
        "201":
          description: The token, with its secret. No other answer has that.
          headers:
            Location: {required: true, schema: {type: string}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Token"}
        default: {$ref: "#/components/responses/Problem"}

  /tokens/{token}:
    parameters:
      - {name: token, in: path, required: true, schema: {type: string}, description: "The token's name, not its secret."}
    get:
      operationId: getToken
      tags: [access]
      summary: Read a stored token
      x-scope: admin
      x-narrowing: none
      responses:
        "200":
          description: The token.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Token"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteToken
      tags: [access]
      summary: Revoke a stored token
      description: Every replica refuses it within 2 s, and ends its tails and waiting workers.
      x-scope: admin
      x-narrowing: none
      responses:
        "200":
          description: The token as it was.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Token"}
        default: {$ref: "#/components/responses/Problem"}

  /tenants:
    get:
      operationId: listTenants
      tags: [access]
      summary: List the tenants that have a subscription, a source or a token, by name
      x-scope: admin
      x-narrowing: none
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/After"}
      responses:
        "200":
          description: A page of tenants.
          headers:
            Link: {$ref: "#/components/headers/Link"}
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Tenant"}}
        default: {$ref: "#/components/responses/Problem"}

  /tenants/{tenant}:
    parameters:
      - {name: tenant, in: path, required: true, schema: {$ref: "#/components/schemas/TenantName"}}
    delete:
      operationId: deleteTenant
      tags: [access]
      summary: Delete a tenant's tokens, sources and subscriptions
      description: Its events stay in the logs for their retention. After an error, repeat the request.
      x-scope: admin
      x-narrowing: none
      responses:
        "200":
          description: The counts of what was deleted, which may all be 0.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Tenant"}
        default: {$ref: "#/components/responses/Problem"}

  /stats:
    get:
      operationId: getStats
      tags: [server]
      summary: Totals over all replicas
      x-scope: read
      responses:
        "200":
          description: The totals.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Stats"}
        default: {$ref: "#/components/responses/Problem"}

  /backup:
    get:
      operationId: getBackup
      tags: [server]
      summary: A backup of the whole store
      description: |
        Streams a consistent backup while the bus goes on working, for `eventbus restore`. It holds every event in clear,
        and every secret too unless the bus has `--encryption-key-file`.
        If the bus cannot finish, it ends the file with the cause and breaks the connection, and a restore refuses that file.
        A replica takes 2 backups at once, and answers a third with 429. It drops a client that has not read 64 KiB in a minute.
      x-scope: admin
      x-narrowing: none
      responses:
        "200":
          description: The file, whose length is not known beforehand.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        default: {$ref: "#/components/responses/Problem"}

  /metrics:
    get:
      operationId: getMetrics
      tags: [server]
      summary: This replica's Prometheus metrics
      x-scope: read
      x-narrowing: none
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Problem"}

  /healthz:
    get:
      operationId: getHealth
      tags: [server]
      summary: The process is alive
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Problem"}

  /readyz:
    get:
      operationId: getReadiness
      tags: [server]
      summary: The bus can accept events; if not, a 503 says why
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Problem"}

  /openapi.yaml:
    get:
      operationId: getOpenAPI
      tags: [server]
      summary: This document
      security: []
      responses:
        "200":
          description: This document.
          content:
            application/yaml: {}
        default: {$ref: "#/components/responses/Problem"}

  /:
    get:
      operationId: getConsole
      tags: [server]
      summary: The web console, whose files are under /console/
      security: []
      responses:
        "200":
          description: The console's page.
          content:
            text/html: {}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    accessToken: {type: apiKey, in: query, name: access_token}
    sharedAccessKey: {type: apiKey, in: header, name: Authorization, description: "`SharedAccessKey SECRET`"}

  parameters:
    Bus: {name: bus, in: path, required: true, schema: {type: string}, example: default}
    SourceName: {name: name, in: path, required: true, schema: {type: string}}
    ID: {name: id, in: path, required: true, schema: {type: string}}
    Position: {name: position, in: path, required: true, schema: {$ref: "#/components/schemas/Position"}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    After: {name: after, in: query, schema: {type: string}, description: The cursor from the previous page's Link.}
    Search: {name: q, in: query, schema: {type: string}, description: "Part of the id, in any case."}
    OfBus: {name: bus, in: query, schema: {type: string}, description: Only the subscriptions of this bus.}
    OfTenant: {name: tenant, in: query, schema: {$ref: "#/components/schemas/TenantName"}, description: Only those of this tenant.}
    EventFilter:
      name: filter
      in: query
      schema: {type: string}
      description: Only the events that match. It is a Filter as JSON, or an array of them.
      example: '{"sql": "data.total > 100"}'
    Cause: {name: cause, in: query, schema: {$ref: "#/components/schemas/DeadLetterCause"}}
    LastStatus: {name: status, in: query, schema: {type: integer, minimum: 0, maximum: 999}, description: "The sink's last HTTP status, or 0 for none."}
    GivenUpFrom: {name: from, in: query, schema: {type: string, format: date-time}, description: Only those that became dead letters then or later.}
    GivenUpTo: {name: to, in: query, schema: {type: string, format: date-time}, description: Only those that became dead letters then or earlier.}
    Label:
      name: label
      in: query
      description: "`KEY=VALUE`, or `KEY` for any value. It may be repeated, and all must hold."
      schema: {type: array, maxItems: 64, items: {type: string}}
    IfMatch: {name: If-Match, in: header, schema: {type: string}, description: Go ahead only if the ETag is still this one.}
    APIVersion: {name: api-version, in: query, required: true, schema: {type: string, enum: ["2024-06-01", "2023-11-01"]}}
    WebhookOrigin: {name: WebHook-Request-Origin, in: header, schema: {type: string}}

  headers:
    ETag: {required: true, schema: {type: string}, description: "The version, in quotes."}
    Link: {schema: {type: string}, description: 'Present when more may follow: `<events?query>; rel="next"`, relative to the URL of the request.'}

  requestBodies:
    Events:
      description: |
        Up to 1,000 events of 1 MiB each, and 8 MiB in all. With `ce-` headers and any content type but the two of
        CloudEvents, the request is one event in binary mode and the body is its data. Without them the body is one JSON
        event, an array of them, or several in a row. One bad event refuses them all.
      content:
        application/cloudevents+json:
          schema: {$ref: "#/components/schemas/Event"}
        application/cloudevents-batch+json:
          schema: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Event"}}
        "*/*": {}
    Subscription:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/SubscriptionRequest"}
        application/yaml:
          schema: {$ref: "#/components/schemas/SubscriptionRequest"}
    LockTokens:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [lockTokens]
            properties:
              lockTokens: {$ref: "#/components/schemas/Receipts"}

  responses:
    Accepted:
      description: The events are stored.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Accepted"}
    Handshake:
      description: The sender may publish, at any rate.
      headers:
        Allow: {required: true, schema: {type: string}}
        WebHook-Allowed-Origin: {schema: {type: string}}
        WebHook-Allowed-Rate: {schema: {type: string}}
    Methods:
      description: The methods of this path.
      headers:
        Allow: {required: true, schema: {type: string}}
    Bus:
      description: The bus.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Bus"}
    EventType:
      description: The type.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/EventType"}
    Source:
      description: The source.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Source"}
    Subscription:
      description: The subscription.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Subscription"}
    Status:
      description: The subscription's status.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Status"}
    Settlement:
      description: Which receipts took effect. One that failed has changed nothing, so a request can be repeated.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Settlement"}
    GridSettlement:
      description: Which lock tokens took effect. One that failed has changed nothing.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/GridSettlement"}
    GridError:
      description: Any refusal, with the status that the bus's own routes give it. 404 is also for a subscription of another bus.
      headers:
        x-ms-error-code: {required: true, schema: {type: string}, description: The error's `code`.}
        Retry-After: {schema: {type: integer}, description: "Seconds, on 429 and 503."}
      content:
        application/json:
          schema:
            type: object
            required: [error]
            additionalProperties: false
            properties:
              error: {$ref: "#/components/schemas/GridError"}
    Text:
      description: Plain text.
      content:
        text/plain:
          schema: {type: string}
    BadRequest:
      description: Part of the request is at fault; `errors` points at it.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    NotFound:
      description: No such bus, source, subscription, event or dead letter.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Conflict:
      description: The request does not fit the present state, such as a name that is taken.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    PreconditionFailed:
      description: The subscription has changed since the ETag in If-Match was read.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    TooLarge:
      description: A limit on size was passed; `detail` gives it.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Problem:
      description: |
        401: no valid token. 403: the token lacks the scope, or the origin or host is not allowed. 408: the body came too
        slowly. 415: an unknown Content-Encoding or event format. 422: the events have passed through too many buses. 429 and 503:
        overloaded or not ready; try again after `Retry-After`. After a 503, part of a batch may be stored.
      headers:
        Retry-After: {schema: {type: integer}, description: "Seconds, on 429 and 503."}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

  schemas:
    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string, example: "about:blank"}
        title: {type: string}
        status: {type: integer}
        detail: {type: string, description: The cause and the remedy.}
        errors: {type: array, items: {$ref: "#/components/schemas/Remark"}}
    Remark:
      description: An error or a warning about one part of a request's body.
      type: object
      required: [pointer, detail]
      properties:
        pointer: {type: string, description: An RFC 6901 JSON pointer., example: /filters/0/sql}
        column: {type: integer, description: "1-based, in characters, within the expression at the pointer."}
        detail: {type: string}
    Position:
      description: Names an event in a bus's log. Opaque to clients.
      type: string
      example: 42-0
    Point:
      description: '"earliest", "latest", an RFC 3339 time or a position.'
      type: string
    Duration:
      description: Text such as "100ms", "15s", "1h30m" or "7d".
      type: string

    Event:
      description: A CloudEvent in the JSON format. Other members are extensions, each a string, a 32-bit integer or a Boolean.
      type: object
      required: [id, source, type]
      additionalProperties: true
      properties:
        specversion: {type: string, nullable: true, description: '"1.0", the default, or "0.3", which is converted.'}
        id: {type: string, minLength: 1}
        source: {type: string, minLength: 1}
        type: {type: string, minLength: 1}
        subject: {type: string, minLength: 1, nullable: true}
        time: {type: string, nullable: true, description: RFC 3339. Its text is kept.}
        datacontenttype: {type: string, nullable: true}
        dataschema: {type: string, nullable: true}
        deliverat: {type: string, nullable: true, description: "RFC 3339, at most 30 days ahead. Delivery waits until then."}
        data: {nullable: true}
        data_base64: {type: string, nullable: true}
    Accepted:
      type: object
      required: [accepted, events]
      properties:
        accepted: {type: integer}
        events:
          type: array
          items:
            type: object
            required: [source, id, position, duplicate]
            properties:
              source: {type: string}
              id: {type: string}
              position: {$ref: "#/components/schemas/Position"}
              duplicate: {type: boolean, description: The bus has a dedupwindow and already had this source and id.}
    StoredEvent:
      type: object
      required: [position, acceptedat, event]
      properties:
        position: {$ref: "#/components/schemas/Position"}
        acceptedat: {type: string, format: date-time}
        event: {$ref: "#/components/schemas/Event"}

    BusSettings:
      type: object
      properties:
        retention: {type: string, default: 7d, description: How long events are kept.}
        maxbytes: {type: integer, format: int64, description: "The size at which the log is trimmed, which the bus reserves in the store's budget. Left out, it is derived or stays as it is."}
        shards: {type: integer, description: How many replicas can share the routing. Fixed at creation; 1 by default.}
        dedupwindow: {type: string, description: For how long a repeated source and id is dropped. Off by default.}
    Bus:
      type: object
      required: [name, retention, maxbytes, shards, dedupwindow, bytes, subscriptions]
      properties:
        name: {type: string}
        retention: {$ref: "#/components/schemas/Duration"}
        maxbytes: {type: integer, format: int64}
        shards: {type: integer}
        dedupwindow: {$ref: "#/components/schemas/Duration"}
        bytes: {type: integer, format: int64, description: It is 0 for a tenant's token.}
        subscriptions: {type: integer}
        warnings: {type: array, items: {$ref: "#/components/schemas/Remark"}, description: "Settings that are unlikely to do what was meant, such as a dedupwindow beyond retention."}

    SourceKind: {type: string, enum: [github, gitlab, stripe, shopify, slack, standardwebhooks, generic, nats]}
    Source:
      type: object
      required: [kind]
      properties:
        name: {type: string, description: "If it is written, it is the one in the path."}
        kind: {$ref: "#/components/schemas/SourceKind"}
        bus: {type: string, default: default}
        tenant: {type: string, description: "Given to each of its events, in place of any that the sender names."}
        secrets:
          type: array
          maxItems: 5
          items: {type: string}
          description: Any of them admits a request. They are read as `********`, and each `********` that is written keeps a stored one, newest first. A fingerprint keeps the one that has it.
        fingerprints: {type: array, items: {type: string}, description: "Set by the server, for the admin scope only. One for each of `secrets`, made as for a signing secret."}
        verify:
          description: Required for the kind generic. With `basic`, a secret is `user:password`.
          oneOf:
            - {type: string, enum: [basic, bearer, none]}
            - type: object
              additionalProperties: false
              properties:
                header: {type: string, description: The header that holds the secret itself.}
                hmac:
                  type: object
                  additionalProperties: false
                  required: [header]
                  properties:
                    header: {type: string, description: The header that holds an HMAC of the body.}
                    algorithm: {type: string, enum: [sha256, sha512, sha1], default: sha256}
                    encoding: {type: string, enum: [hex, base64], default: hex}
                    prefix: {type: string, description: "What comes before the signature, such as sha256=."}
        attributes:
          type: object
          additionalProperties: {type: string}
          description: A template for each attribute, which reads `<$.data…>`, `<$.body…>`, `<$.headers.NAME>` and, from NATS, `<$.subject>`.
        split: {type: string, description: "The path of an array, such as $.data.alerts. Each element becomes the data of an event."}
        url: {type: string, description: "For the kind nats, as the next four are: the server, such as tls://example.com:4222."}
        stream: {type: string}
        subject: {type: string, description: Only the messages that this subject filter matches.}
        start: {type: string, enum: [earliest, latest], default: earliest}
        credential: {$ref: "#/components/schemas/SinkCredential"}
        path: {type: string, description: "Set by the server: where the sender posts, below the URL of the bus."}
        version: {type: integer, description: "Set by the server. It changes with each change, be it only of a secret."}
        warnings: {type: array, items: {$ref: "#/components/schemas/Remark"}}
    EventType:
      type: object
      properties:
        description: {type: string, maxLength: 4096}
        schema:
          description: A JSON Schema for the data, of draft 4, 6, 7, 2019-09 or 2020-12, with no references to others.
          oneOf: [{type: object}, {type: boolean}]
        validation:
          type: string
          enum: ["off", warn, reject]
          default: "off"
          description: With warn an event that does not fit the schema is accepted and counted, and with reject it gets 400.
        type: {type: string, readOnly: true}
        declared: {type: boolean, readOnly: true}
        lastseen: {type: string, format: date-time, readOnly: true}
        example:
          readOnly: true
          description: The last event of the type while the log has it, or else one with the schema's first example as its data.
          allOf: [{$ref: "#/components/schemas/Event"}]
        violations: {type: integer, readOnly: true, description: "Events that did not fit the schema, since each replica started."}
        lastviolation:
          type: object
          readOnly: true
          required: [time, source, id, pointer, detail, rejected]
          properties:
            time: {type: string, format: date-time}
            source: {type: string}
            id: {type: string}
            pointer: {type: string, description: From the event to the bad value.}
            detail: {type: string}
            rejected: {type: boolean}
        warnings: {type: array, readOnly: true, items: {$ref: "#/components/schemas/Remark"}}
    SourceStatus:
      type: object
      required: [name, kind, bus, accepted, duplicates, refused, causes, refusals, fallbacks]
      properties:
        name: {type: string}
        kind: {$ref: "#/components/schemas/SourceKind"}
        bus: {type: string}
        tenant: {type: string}
        accepted: {type: integer, description: Events stored.}
        duplicates: {type: integer, description: Events that the bus's dedupwindow already had.}
        lastaccepted: {type: string, format: date-time}
        refused: {type: integer, description: Requests or messages.}
        causes: {type: object, additionalProperties: {type: integer}, description: "`refused`, by cause."}
        refusals:
          type: array
          description: The last 10 of each cause, newest first.
          items:
            type: object
            required: [time, cause, detail]
            properties:
              time: {type: string, format: date-time}
              cause: {type: string, enum: [signature, timestamp, toolarge, timeout, invalid, overloaded, unavailable]}
              detail: {type: string}
              status: {type: integer, description: That of the answer to a request.}
              address: {type: string, description: Where the request's connection came from.}
              delivery: {type: string, description: "The id in the request's header, or the message's sequence number."}
        fallbacks: {type: integer, description: Requests or messages that were accepted although `attributes` or `split` did not fit them.}
        lastfallback:
          type: object
          required: [time, detail]
          properties:
            time: {type: string, format: date-time}
            detail: {type: string}
        reader:
          type: object
          description: For the kind nats.
          required: [state, consumer, pending]
          properties:
            state: {type: string, enum: [connecting, reading, failing]}
            since: {type: string, format: date-time}
            error: {type: string}
            consumer: {type: string, description: The name of the durable consumer.}
            pending: {type: integer, description: The messages that it has yet to give.}
    SubscriptionFields:
      type: object
      properties:
        id: {type: string, description: Set by the server; ignored in a POST.}
        name: {type: string, description: Becomes the id. Without it the server makes one. A tenant's token cannot give one.}
        bus: {type: string, default: default}
        tenant: {type: string, description: "Only events with this `tenant` extension. It cannot change, and a tenant's token sets its own."}
        description: {type: string, description: "For people, of up to 2,048 bytes."}
        labels: {$ref: "#/components/schemas/Labels"}
        source: {type: string, description: Only events with this source.}
        types: {type: array, items: {type: string}, description: Only events of one of these types.}
        filters: {$ref: "#/components/schemas/Filters"}
        filter: {$ref: "#/components/schemas/Filters"}
        transformer: {$ref: "#/components/schemas/Transformer"}
        sink: {type: string, example: "https://example.com/hook", description: "A webhook's URL, whose path and query are masked below the admin scope, or a NATS server's. PULL has none."}
        protocol: {type: string, enum: [HTTP, PULL, NATS], default: HTTP}
        reply:
          description: For HTTP. A CloudEvent that the sink answers with, in a 200, is published before the delivery counts as done.
          type: object
          required: [bus]
          properties:
            bus: {type: string}
        protocolsettings:
          type: object
          properties:
            method: {type: string, default: POST}
            headers: {type: object, additionalProperties: {type: string}, description: Those whose names suggest a secret read back masked.}
            mode: {type: string, enum: [structured, binary, batch], default: structured}
            headerencoding:
              type: string
              enum: [percent, none]
              description: >-
                How binary mode writes attributes into headers. `none` is for sinks that do not percent-decode, and is refused
                in other modes. `percent` is the default, and reads back as absent.
            computed:
              description: For HTTP. Templates such as `/users/<$.data.id>`, added to the sink's URL and headers. A missing value makes a dead letter.
              type: object
              properties:
                path: {type: string}
                query: {type: object, additionalProperties: {type: string}}
                headers: {type: object, additionalProperties: {type: string}}
            handshake: {type: string, description: "For HTTP. The origin that the sink has to allow, by the CloudEvents abuse protection, before any event goes out."}
            subject: {type: string, description: "For NATS. A template such as `orders.<$.type>`."}
            jetstream: {type: boolean, default: true, description: "For NATS. With false, a delivery is done at a flush, not at a stream's acknowledgement."}
        sinkcredential: {$ref: "#/components/schemas/SinkCredential"}
        signingsecrets:
          description: >-
            Standard Webhooks secrets (whsec_…), which read back masked. In an update a fingerprint keeps the stored secret
            that has it. Masks keep the newest of the others, wherever they stand, and all that are within an overlap.
          type: array
          items: {type: string}
        signingkeys: {$ref: "#/components/schemas/SigningKeys"}
        delivery: {$ref: "#/components/schemas/Delivery"}
        start: {$ref: "#/components/schemas/Point"}
        config: {type: object, additionalProperties: true, description: Kept and returned.}
        version: {type: integer, format: int64, description: "Set by the server, and grows with every change."}
        warnings: {type: array, items: {$ref: "#/components/schemas/Remark"}, description: Set by the server.}
    Labels:
      description: A key is 1 to 253 ASCII letters, digits and `-_./`, with a letter or digit first. A value has up to 255 bytes.
      type: object
      maxProperties: 64
      additionalProperties: {type: string}
    SigningKeys:
      description: Set by the server. One for each of `signingsecrets`, in the same order.
      type: array
      items:
        type: object
        properties:
          fingerprint: {type: string, description: "`sha256:` and the first 12 hex digits of the SHA-256 of the secret's text. Absent below the admin scope."}
          expires: {type: string, format: date-time, description: When the secret stops signing. Absent unless a rotation has replaced it.}
          rank: {type: integer, description: "1 for the newest secret, 2 for the one before, and so on. Absent if the list has that order itself."}
    RotationRequest:
      type: object
      properties:
        overlap: {type: string, default: 24h, description: "How long the old secret goes on signing, from 0s to 90d."}
    Rotation:
      type: object
      required: [secret, signingkeys]
      properties:
        secret: {type: string}
        signingkeys: {$ref: "#/components/schemas/SigningKeys"}
    SubscriptionRequest:
      allOf:
        - {$ref: "#/components/schemas/SubscriptionFields"}
        - anyOf:
            - required: [sink]
            - {required: [protocol], properties: {protocol: {enum: [PULL]}}}
    Subscription:
      description: A subscription with its defaults filled in and its secrets shown as `********`. It can be written back as it is.
      allOf:
        - {$ref: "#/components/schemas/SubscriptionFields"}
        - required: [id, bus, protocol, version]
    Filters:
      description: Every filter must hold. One object is taken as a list of one, and `filter` is an alias of `filters`.
      oneOf:
        - {type: array, items: {$ref: "#/components/schemas/Filter"}}
        - {$ref: "#/components/schemas/Filter"}
    Filter:
      description: Exactly one dialect.
      type: object
      minProperties: 1
      maxProperties: 1
      properties:
        exact: {$ref: "#/components/schemas/PathTexts"}
        prefix: {$ref: "#/components/schemas/PathTexts"}
        suffix: {$ref: "#/components/schemas/PathTexts"}
        not: {$ref: "#/components/schemas/Filter"}
        all: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Filter"}}
        any: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Filter"}}
        sql: {type: string, description: "CloudEvents SQL, with data paths and exact numbers."}
        cesql: {type: string, description: Another name for sql.}
        sql92: {type: string, description: A RocketMQ-style selector.}
        tag: {type: string, example: TagA || TagB}
        pattern: {type: object, additionalProperties: true, description: "An EventBridge event pattern, over the event's JSON form."}
        cel: {type: string, description: An expression in the Common Expression Language.}
    PathTexts:
      description: Paths, such as `type` or `data.sender.login`, and the text for each.
      type: object
      minProperties: 1
      additionalProperties:
        oneOf: [{type: string}, {type: number}, {type: boolean}]
    Transformer:
      description: Reshapes a matched event. The parts run in this order, and each is optional.
      type: object
      properties:
        define: {type: object, additionalProperties: true, example: {login: $.data.sender.login}}
        pipeline:
          type: array
          items:
            type: object
            required: [command]
            properties:
              command: {type: array, minItems: 1, items: {nullable: true}, example: [move, $.data.a, $.data.b]}
              optional: {type: boolean, description: Skip the step when it fails.}
        template: {description: "Text, or a JSON object or array, that replaces the data."}
        template_type: {type: string, enum: [json, text]}
        jq: {type: string}
    SinkCredential:
      type: object
      required: [credentialtype]
      properties:
        credentialtype: {type: string, enum: [PLAIN, ACCESSTOKEN, REFRESHTOKEN, CLIENTCREDENTIALS]}
        identifier: {type: string, description: "The user name, or the OAuth client's id."}
        secret: {type: string, description: "The password, or the OAuth client's secret."}
        accesstoken: {type: string}
        accesstokenexpiresutc: {type: string, format: date-time}
        accesstokentype: {type: string}
        refreshtoken: {type: string}
        refreshtokenendpoint: {type: string}
        tokenendpoint: {type: string, description: For CLIENTCREDENTIALS.}
        scopes: {type: array, items: {type: string}}
        audience: {type: string}
    Delivery:
      type: object
      properties:
        timeout: {type: string, description: "For one attempt, 15s by default. For PULL it is the default lease, 1m."}
        concurrency: {type: integer, description: "Requests in flight, 32 by default. For PULL, the events leased at once, 1,000 by default."}
        ratelimit: {type: number, default: 0, description: "Requests a second, or for PULL events; 0 is none."}
        orderby: {type: string, description: 'A path. Events go in order per value; "*" is one order for all.'}
        retry:
          type: object
          properties:
            attempts: {type: integer, default: 0, description: Counts the first; 0 is until maxage.}
            backoff: {type: string, default: 1s}
            maxbackoff: {type: string, default: 1h}
            maxage: {type: string, default: 24h}
            final: {type: array, items: {type: integer}, default: [400, 413, 415, 422], description: HTTP statuses that are dead-lettered at once.}
        batch:
          description: For the mode "batch".
          type: object
          properties:
            size: {type: integer, default: 100}
            wait: {type: string, default: 100ms}

    EvaluationRequest:
      allOf:
        - {$ref: "#/components/schemas/SubscriptionFields"}
        - type: object
          properties:
            event: {$ref: "#/components/schemas/Event"}
            last: {type: integer, minimum: 1, maximum: 100000, description: Try the filter on so many of the bus's newest events.}
            subscription: {type: string, description: The id of a stored subscription to start from.}
    Evaluation:
      type: object
      required: [matched, explanation, warnings]
      properties:
        matched: {type: boolean}
        explanation: {$ref: "#/components/schemas/Explanation"}
        warnings: {type: array, items: {$ref: "#/components/schemas/Remark"}}
        output: {$ref: "#/components/schemas/Event"}
        dropped: {type: boolean, description: "jq chose to give no output, which is no failure."}
        error:
          description: Why the transformer gave no output.
          type: object
          required: [detail]
          properties:
            step: {type: string, description: "A pointer within the transformer, or one that starts with /protocolsettings for a template that the event cannot fill."}
            detail: {type: string}
    Sample:
      type: object
      required: [scanned, count, samples, reasons, warnings]
      properties:
        scanned: {type: integer}
        count: {type: integer, description: How many of the scanned events match.}
        samples: {type: array, maxItems: 10, items: {$ref: "#/components/schemas/StoredEvent"}, description: The newest matches.}
        reasons: {type: array, maxItems: 20, items: {$ref: "#/components/schemas/Reason"}, description: "The clauses that turned events away, most first."}
        unexplained: {type: integer, description: "The oldest events that did not match, which a limit of work or time kept out of `reasons`. Absent if 0."}
        warnings: {type: array, items: {$ref: "#/components/schemas/Remark"}, description: "The subscription's, and one for each path that none of the events has."}
        gained: {$ref: "#/components/schemas/Difference"}
        lost: {$ref: "#/components/schemas/Difference"}
        reshaped: {$ref: "#/components/schemas/Difference"}
        uncompared: {type: integer, description: "The oldest events that both match, which the limit of time kept out of `reshaped`. Absent if 0."}
    Reason:
      description: A clause that turned events away. An event that fails several alternatives counts for each.
      type: object
      required: [pointer, clause, count, example, position]
      properties:
        pointer: {type: string, description: Where the clause is in the subscription.}
        clause: {type: string}
        count: {type: integer}
        example: {type: string, description: "What the clause made of one of those events: the newest on which it failed with an error, or else the newest."}
        position: {$ref: "#/components/schemas/Position"}
    Difference:
      description: >-
        Only in a backtest. `gained` has the events that only the changed subscription matches, `lost` those that only the
        stored one does, and `reshaped` those that both match and their transformers make different things of.
      type: object
      required: [count, samples]
      properties:
        count: {type: integer}
        samples:
          description: The newest of them.
          type: array
          maxItems: 10
          items:
            type: object
            required: [position, acceptedat, event]
            properties:
              position: {$ref: "#/components/schemas/Position"}
              acceptedat: {type: string, format: date-time}
              event: {$ref: "#/components/schemas/Event"}
              detail: {type: string, description: "Why one of the two does not match, or where the outputs differ."}
    Explanation:
      description: A tree that mirrors the filter.
      type: object
      required: [kind, result, summary]
      properties:
        kind: {type: string, description: "filters, tenant, source, types, a dialect, or an operator or term within one."}
        pointer: {type: string, description: Where the clause is in the subscription.}
        clause: {type: string}
        result: {type: string, enum: ["true", "false", "null", error, skipped]}
        path: {type: string}
        reads: {type: array, items: {type: string}, description: The other paths that a term of CEL names.}
        value: {nullable: true, description: "What the clause saw, bounded in size."}
        missing: {type: boolean}
        error: {type: string}
        summary: {type: string, description: One sentence. The root's names the clause that decided.}
        children: {type: array, items: {$ref: "#/components/schemas/Explanation"}}

    State:
      description: '"throttled": held by a Retry-After of the sink or its token endpoint. "down": the sink is probed with the events that wait, until a success or a resume. "stalled": the store fails to give the subscription its events.'
      type: string
      enum: [active, paused, throttled, down, stalled]
    Status:
      description: matched = delivered + dropped + deadlettered + lost.count + backlog. Replays and redrives count as matches.
      type: object
      required: [id, bus, state, position, lag, matched, delivered, dropped, backlog, deadletters, deadlettered, expired, indexed, failures]
      properties:
        id: {type: string}
        bus: {type: string}
        tenant: {type: string}
        description: {type: string}
        labels: {$ref: "#/components/schemas/Labels"}
        state: {$ref: "#/components/schemas/State"}
        reason: {type: string, description: Explains any state but active.}
        until: {type: string, format: date-time, description: "When a throttled subscription may send again, or the earliest time for the next probe of a sink that is down. Absent while a probe is under way, and when no event waits to be one."}
        position: {$ref: "#/components/schemas/Position"}
        lag: {type: integer, description: Events not yet tried against the filter. A tenant's token gets 1 for any number.}
        matched: {type: integer}
        delivered: {type: integer}
        dropped: {type: integer, description: Events for which the transformer gave no output.}
        backlog: {type: integer, description: "Events that are queued, delayed, in flight, leased or waiting for a retry."}
        deadletters: {type: integer, description: Dead letters kept now.}
        deadlettered: {type: integer, description: "Dead letters ever made, less those that are now counted in `lost`."}
        expired: {type: integer, description: Dead letters that aged out.}
        lost:
          description: Events that a storage limit or damage ended.
          type: object
          required: [count, from, to]
          properties:
            count: {type: integer}
            from: {$ref: "#/components/schemas/Position"}
            to: {$ref: "#/components/schemas/Position"}
        indexed: {type: boolean, description: False if the filter has to be tried on every event.}
        filtererrors:
          description: Events on which the filter failed, as it does on a value of the wrong kind. A missing value is not counted. Absent while there are none.
          type: object
          required: [count, last]
          properties:
            count: {type: integer}
            last:
              type: object
              required: [position, detail]
              properties:
                position: {$ref: "#/components/schemas/Position"}
                detail: {type: string}
        failures: {type: integer, description: "Failed attempts since the last success, resume or change of sink."}
        lasterror:
          type: object
          required: [time, detail]
          properties:
            time: {type: string, format: date-time}
            detail: {type: string}
        pull:
          description: Only for a pull subscription.
          type: object
          required: [leased, waiting]
          properties:
            leased: {type: integer, description: Events that workers hold.}
            waiting: {type: integer, description: Requests that wait for an event.}
            lastreceive: {type: string, format: date-time, description: When a worker last asked. Absent if none ever has.}
        damage: {type: string, description: "What the store has lost of the subscription's state, and what that cost. A resume clears it."}
        replay:
          description: The latest replay.
          type: object
          required: [state, from, to, position, matched, settled]
          properties:
            state: {type: string, enum: [scanning, delivering, done]}
            from: {$ref: "#/components/schemas/Position"}
            to: {$ref: "#/components/schemas/Position"}
            position: {$ref: "#/components/schemas/Position"}
            matched: {type: integer}
            settled: {type: integer, description: "Matches that were delivered, dropped or dead-lettered."}
    Receipts: {type: array, maxItems: 1000, items: {type: string}}
    Messages:
      type: object
      required: [messages]
      properties:
        messages:
          type: array
          items:
            type: object
            required: [receipt, position, attempt, event]
            properties:
              receipt: {type: string, description: "Settles this lease, and no other."}
              position: {$ref: "#/components/schemas/Position"}
              attempt: {type: integer, description: From 1.}
              event: {$ref: "#/components/schemas/Event"}
        lease: {type: string, description: How long these leases run. Absent without messages.}
        failed: {type: array, items: {$ref: "#/components/schemas/FailedReceipt"}, description: The receipts in `ack` that took no effect. Absent if there are none.}
    Settlement:
      type: object
      required: [succeeded, failed]
      properties:
        succeeded: {$ref: "#/components/schemas/Receipts"}
        failed: {type: array, items: {$ref: "#/components/schemas/FailedReceipt"}}
    FailedReceipt:
      type: object
      required: [receipt, detail]
      properties:
        receipt: {type: string}
        detail: {type: string}
    GridEvents:
      type: object
      required: [value]
      properties:
        value:
          type: array
          items:
            type: object
            required: [brokerProperties, event]
            properties:
              brokerProperties:
                type: object
                required: [lockToken, deliveryCount]
                properties:
                  lockToken: {type: string, description: The receipt of the lease.}
                  deliveryCount: {type: integer, description: "The attempt, from 1."}
              event: {$ref: "#/components/schemas/Event"}
    GridSettlement:
      type: object
      required: [succeededLockTokens, failedLockTokens]
      properties:
        succeededLockTokens: {$ref: "#/components/schemas/Receipts"}
        failedLockTokens:
          type: array
          items:
            type: object
            required: [lockToken, error]
            properties:
              lockToken: {type: string}
              error: {$ref: "#/components/schemas/GridError"}
    GridError:
      type: object
      required: [code, message]
      properties:
        code: {type: string, description: "The name of the status, such as `NotFound`. For a lock token, `BadToken` or `TokenLost`."}
        message: {type: string}
        details:
          type: array
          description: The faults of the body.
          items:
            type: object
            required: [code, message]
            properties:
              code: {type: string}
              message: {type: string}
              target: {type: string, description: A JSON Pointer into the body.}
    ReplayRange:
      description: Both ends are included. Without `to` it runs to the present end of the log.
      type: object
      required: [from]
      properties:
        from: {$ref: "#/components/schemas/Point"}
        to: {$ref: "#/components/schemas/Point"}
    Attempt:
      type: object
      required: [time, position, attempt, outcome, status, durationms]
      properties:
        time: {type: string, format: date-time}
        position: {$ref: "#/components/schemas/Position"}
        eventid: {type: string, description: "Absent in a trace, and once the log no longer has the position."}
        eventtype: {type: string}
        attempt: {type: integer}
        outcome: {type: string, enum: [delivered, failed, dropped]}
        status: {type: integer, description: "The sink's HTTP status. It is 0 if there was no answer, and always for PULL and NATS."}
        durationms: {type: number}
        error: {type: string}
        excerpt: {type: string, description: The start of the sink's answer.}
    WaitingEvent:
      type: object
      required: [position, outcome, summary, attempts]
      properties:
        position: {$ref: "#/components/schemas/Position"}
        eventid: {type: string}
        eventtype: {type: string}
        outcome: {type: string, enum: [pending, retrying, delayed]}
        summary: {type: string, description: Why it waits.}
        attempts: {type: integer, description: How many have failed.}
        status: {type: integer, description: The sink's answer to the last of those.}
        nextattempt: {type: string, format: date-time}
    DeadLetterCause:
      type: string
      enum: [response, timeout, connection, credential, transformer, worker, lease, evicted, other]
    DeadLetterGroup:
      type: object
      required: [cause, status, count, first, last]
      properties:
        cause: {$ref: "#/components/schemas/DeadLetterCause"}
        status: {type: integer}
        count: {type: integer}
        first: {type: string, format: date-time}
        last: {type: string, format: date-time}
        reason: {type: string, description: That of the newest. Only the 20 largest groups have one.}
    DeadLetter:
      type: object
      required: [position, event, reason, cause, status, attempts, time]
      properties:
        position: {$ref: "#/components/schemas/Position"}
        event: {$ref: "#/components/schemas/Event"}
        reason: {type: string}
        cause: {$ref: "#/components/schemas/DeadLetterCause"}
        status: {type: integer, description: "The sink's last HTTP status. It is 0 unless the cause is `response`."}
        attempts: {type: integer}
        time: {type: string, format: date-time}
    Trace:
      type: object
      required: [bus, position, acceptedat, event, total, matched, subscriptions]
      properties:
        bus: {type: string}
        position: {$ref: "#/components/schemas/Position"}
        acceptedat: {type: string, format: date-time}
        event: {$ref: "#/components/schemas/Event"}
        total: {type: integer, description: Subscriptions asked about. The list may be shorter.}
        matched: {type: integer}
        subscriptions: {type: array, items: {$ref: "#/components/schemas/Fate"}}
    Fate:
      type: object
      required: [id, outcome, summary, attempts]
      properties:
        id: {type: string}
        outcome:
          description: |
            "settled": no longer waits, and the attempt log does not say how it ended. "earlier": accepted before the
            subscription began.
          type: string
          enum: [delivered, dropped, pending, retrying, delayed, deadlettered, settled, filtered, earlier]
        summary: {type: string}
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}, description: "Oldest first, as far as the attempt log reaches."}
        nextattempt: {type: string, format: date-time}
        explanation: {$ref: "#/components/schemas/Explanation"}
    Scope:
      description: "`admin` includes the others, except that a tenant's does not include `publish`."
      type: string
      enum: [publish, read, consume, admin]
    Narrowing: {type: array, minItems: 1, maxItems: 100, items: {type: string}, description: "Names, which need not exist yet. Left out, it means all."}
    TenantName: {type: string, pattern: "^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,127}$", example: acme}
    TokenRequest:
      type: object
      required: [scopes]
      properties:
        name: {type: string, description: Without it the server makes one.}
        scopes: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Scope"}}
        buses: {$ref: "#/components/schemas/Narrowing"}
        subscriptions: {$ref: "#/components/schemas/Narrowing"}
        tenant: {$ref: "#/components/schemas/TenantName"}
        expires: {type: string, example: 1h, description: "A duration from now, or an RFC 3339 time. Without it the token lasts until it is revoked."}
    Token:
      type: object
      required: [name, scopes, created, creator]
      properties:
        name: {type: string}
        scopes: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Scope"}}
        buses: {$ref: "#/components/schemas/Narrowing"}
        subscriptions: {$ref: "#/components/schemas/Narrowing"}
        tenant: {$ref: "#/components/schemas/TenantName"}
        expires: {type: string, format: date-time}
        created: {type: string, format: date-time}
        creator: {type: string, description: The name of the token that made this one.}
        secret: {type: string, description: Only in the answer that makes the token.}
    Caller:
      description: "`scopes` also lists those that `admin` includes."
      type: object
      required: [name, scopes]
      properties:
        name: {type: string, description: "A stored token's; `flag:N` or `file:LINE` for one from `--tokens` or `--token-file`; `anonymous` on a bus without tokens."}
        scopes: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Scope"}}
        buses: {$ref: "#/components/schemas/Narrowing"}
        subscriptions: {$ref: "#/components/schemas/Narrowing"}
        tenant: {$ref: "#/components/schemas/TenantName"}
        expires: {type: string, format: date-time}
    Tenant:
      type: object
      required: [name, subscriptions, sources, tokens]
      properties:
        name: {$ref: "#/components/schemas/TenantName"}
        subscriptions: {type: integer}
        sources: {type: integer}
        tokens: {type: integer}

    Stats:
      description: |
        accepted, delivered, failed and deadlettered count since each replica started. A narrowed token gets the totals of what it
        sees, without replicas and damage. If it is narrowed to a tenant or to subscriptions, those are the sums of their statuses, and
        accepted and failed are 0.
      type: object
      required: [time, accepted, delivered, failed, deadlettered, backlog, deadletters, subscriptions, replicas]
      properties:
        time: {type: string, format: date-time}
        accepted: {type: integer}
        delivered: {type: integer}
        failed: {type: integer}
        deadlettered: {type: integer}
        backlog: {type: integer}
        deadletters: {type: integer}
        subscriptions: {type: integer}
        replicas:
          type: array
          items:
            type: object
            required: [id, host, owns]
            properties:
              id: {type: string}
              host: {type: string}
              owns: {type: array, items: {type: string}, description: Each as "bus/number".}
        damage:
          description: What the replicas have found missing or unreadable since they started; the newest 100, newest first.
          type: array
          items:
            type: object
            required: [time, kind, detail]
            properties:
              time: {type: string, format: date-time}
              kind: {type: string, enum: [catalog, log, journal, backlog, deadletters, leases, tokens, attempts, format]}
              bus: {type: string}
              subscription: {type: string}
              detail: {type: string, description: What is wrong.}
              cost: {type: string, description: "What is done about it and what that costs, unless detail says so."}
