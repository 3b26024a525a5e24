# Tells a Slack channel of each new star on GitHub.
#
#   eventbus apply -f examples/recipes/github-to-slack.yaml
#
# As it stands, it sends to `eventbus listen`. For real use, change the two lines that say so, and add a webhook for "Stars"
# to the repository, with the same secret and the URL of the bus followed by /sources/github/events.

resource: source
name: github
kind: github
secrets: [change-me] # Make one with: openssl rand -hex 24
---
name: stars-to-slack
types: [com.github.star.created]
transformer:
  define:
    login: $.data.sender.login
    repository: $.data.repository.full_name
    url: $.data.repository.html_url
    stars: $.data.repository.stargazers_count
  template:
    text: "<login> gave <<url>|<repository>> star number <stars>"
sink: http://127.0.0.1:9090/slack # Put the URL of the channel's incoming webhook here.
protocolsettings:
  mode: binary # Slack wants the data alone.
