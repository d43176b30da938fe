name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container: python:3.14-trixie # as in .python-version
    steps:
      - uses: actions/checkout@v4
      # The third-party data may not be published with the project, so it is absent here. With CI
      # unset, the tests that read it are listed as skipped: this job does NOT compare with spEDM.
      - run: env -u CI bash .ci/run
