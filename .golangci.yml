version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    usestdlibvars: {http-method: false, http-status-code: false}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
