version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      locale: UK
      mode: restricted # comments only: identifiers follow Go's own spelling
      ignore-rules: [flavor, flavors] # the word as Nova and its users spell it
  exclusions:
    presets:
      - std-error-handling # Close, Flush and Fprint, where nothing could be done about an error

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/ostler-fleet/ostler
