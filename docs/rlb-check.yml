# Copy this to .github/workflows/, and commit a baseline in baselines/.
name: returns
on: pull_request
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - name: Install
        run: pip install -r requirements.txt # which names rlb by its git URL, and what your environments need
      - name: Keep compiled updates
        uses: actions/cache@v4
        with:
          path: ~/.cache/rlb
          key: rlb-${{ github.run_id }}
          restore-keys: rlb-
      - name: Gate on returns
        run: |
          status=0
          rlb check baselines --markdown check.md --junit check.xml || status=$?
          cat check.md >> "$GITHUB_STEP_SUMMARY"
          if [ "$status" = 3 ]; then
            echo "::warning::Some cells are inconclusive."
          else
            exit "$status"
          fi
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: rlb-check
          path: check.*
