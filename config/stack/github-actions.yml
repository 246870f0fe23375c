# Copy this to .github/workflows/, and put in your own manifest and launch file.
name: simulation
on: [push, pull_request]
jobs:
  sweep:
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 60
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v4
        with: {path: src/my_robot, submodules: true}
      - name: Build
        env:
          SIM: src/my_robot/fibril_sim_py # This repository, as a submodule of yours.
        # rosdep and colcon look no deeper than your own package.xml, so both are told of $SIM.
        run: |
          apt-get update && apt-get install -y python3-venv python3-dev libegl1 libgl1-mesa-dri
          rosdep update && rosdep install --from-paths src "$SIM" --ignore-src -y
          . /opt/ros/jazzy/setup.bash
          python3 -m venv --system-site-packages .venv && touch .venv/COLCON_IGNORE && . .venv/bin/activate
          python "$SIM/requirements/beside_ros.py" > .venv/kept.txt
          pip install "./${SIM}[camera]" -c .venv/kept.txt
          python -m colcon build --base-paths src "$SIM"
      - name: Sweep
        run: |
          . .venv/bin/activate && . install/setup.bash
          fibril-sim sweep src/my_robot/test/simulation.yaml --duration 60 --until-met --seeds 20 \
            --launch "ros2 launch my_robot robot.launch.py use_sim_time:=true" --shrink --out results
      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v4
        with: {name: simulation-results, path: results}
