# Tells a Slack channel when the sink of any subscription is down, and when it is back.
#
#   eventbus apply -f examples/recipes/slack-when-a-sink-is-down.yaml
#
# As it stands, it sends to `eventbus listen`. For real use, change the line that says so.

name: slack-when-a-sink-is-down
bus: .system
types: [eventbus.subscription.down, eventbus.subscription.recovered]
transformer:
  # The summary quotes the sink's answer, in which Slack must not find a mention or a link with a label.
  jq: '.data = {text: (.data.summary | gsub("&"; "&amp;") | gsub("<"; "&lt;") | gsub(">"; "&gt;"))}'
sink: http://127.0.0.1:9090/slack # Put the URL of the channel's incoming webhook here.
protocolsettings:
  mode: binary # Slack wants the data alone.
delivery:
  orderby: subject # "Recovered" never overtakes "down".
  ratelimit: 1 # Slack takes about one message a second.
