# Copy to .github/workflows/rationale.yml. The summary appears on the run's page.
name: Rationale

on: pull_request

permissions:
  contents: read

jobs:
  rationale:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      # requirements.txt lists xaibench by its git URL or as a wheel.
      - run: pip install -r requirements.txt
      - run: pytest --xai-report=report
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: xaibench-report
          path: report/
