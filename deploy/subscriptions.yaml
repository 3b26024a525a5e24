# The subscriptions of examples/subscriptions, aimed at the sink of docker-compose.yml.
name: exact
filters:
  - exact:
      source: https://api.github.com/repos/vanus-demo/test-repo
      datacontenttype: application/json
sink: http://sink:9090/exact
---
name: prefix
filters:
  - prefix:
      source: https://api.
      type: com.github.star.
sink: http://sink:9090/prefix
---
name: suffix
filters:
  - suffix:
      type: .created
      data.action: eted
sink: http://sink:9090/suffix
---
name: not
filters:
  - not:
      exact:
        type: com.github.star.created
sink: http://sink:9090/not
---
name: all
filters:
  - all:
      - exact:
          type: com.github.star.created
      - prefix:
          data.sender.type: User-te
sink: http://sink:9090/all
---
name: any
filters:
  - any:
      - exact:
          type: com.github.watch.started
      - prefix:
          data.action: created
sink: http://sink:9090/any
---
name: sql
filters:
  - sql: data.sender.login LIKE '%vanus%'
sink: http://sink:9090/sql
