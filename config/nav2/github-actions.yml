# Copy this to .github/workflows/, and put in the path of your own suite.
name: navigation
on:
  push: {branches: [main]}
  pull_request:
jobs:
  suite:
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 90
    defaults:
      run: {shell: bash}
    env:
      SIM: fibril_sim_py # This repository, as a submodule of yours.
    steps:
      - uses: actions/checkout@v4
        with: {submodules: true}
      - name: Install
        run: |
          apt-get update && apt-get install -y python3-venv python3-dev zstd ros-jazzy-nav2-bringup
          . /opt/ros/jazzy/setup.bash
          python3 -m venv --system-site-packages .venv && . .venv/bin/activate
          python "$SIM/requirements/beside_ros.py" > .venv/kept.txt
          pip install "./$SIM" -c .venv/kept.txt
      - name: Sweep
        run: |
          . /opt/ros/jazzy/setup.bash && . .venv/bin/activate
          "$SIM/config/nav2/tests/run.sh" results --seeds 10 --shrink
      - name: Get the results of main, or keep these as such
        uses: actions/cache@v4
        with: {path: baseline, key: "baseline-${{ github.sha }}", restore-keys: baseline-}
      - name: Compare
        if: github.event_name == 'pull_request'
        run: |
          . .venv/bin/activate
          for before in baseline/*/; do
            scenario=$(basename "$before")
            if [ -d "$before" ]; then
              fibril-sim compare "$before" "results/$scenario" --out "results/$scenario.html"
            fi
          done
      - name: Make these the baseline
        if: github.event_name == 'push'
        run: rm -rf baseline && cp -r results baseline
      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v4
        with: {name: navigation-results, path: results}
