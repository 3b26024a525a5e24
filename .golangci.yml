version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    misspell:
      ignore-rules:
        - noteable # GitLab names a field so.
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
