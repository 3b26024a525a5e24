apiVersion: eventing.knative.dev/v1
kind: Broker
metadata: {name: shop, namespace: retail}
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: paid
  namespace: retail
spec:
  broker: shop
  filter:
    attributes:
      type: order.paid
      region: ""
  subscriber:
    uri: https://billing.example.com/events
  delivery:
    retry: 4
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    timeout: PT1M30S
    deadLetterSink:
      uri: https://dead.example.com
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: urgent
  namespace: retail
spec:
  broker: shop
  filters:
    - cesql: type = 'order.paid' AND region = 'eu' OR priority > 5
    - not:
        prefix: {source: /test}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: pager}
    uri: /alerts
