version: "2"
run:
  build-tags: [hosts]
  timeout: 15m
linters:
  enable: [bodyclose, copyloopvar, errorlint, gocognit, intrange, misspell, modernize, nilerr, unconvert, usestdlibvars]
  settings:
    gocognit:
      min-complexity: 40
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    staticcheck:
      # Messages that must match Ansible's start with a capital and end with a full stop.
      checks: [all, -ST1005, -ST1020, -ST1003]
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
