version: "2"
run:
  build-tags: [hudi, samples, fixtures, bench, browser]
linters:
  enable: [errorlint, misspell, nilerr, unconvert]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
