version: "2"
run:
  build-tags: [system, hosts, recipes, manual]
linters:
  default: standard
  enable: [bodyclose, errorlint, nilerr, nolintlint, revive, rowserrcheck, unconvert, unparam]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [agentapprovals]
