#!/usr/bin/env bash
# Sweeps each scenario of the suite into the folder $1. Further arguments go to `fibril-sim sweep`.
here=$(dirname "$0")
out=$1
shift
printf -v nav2 'ros2 launch nav2_bringup bringup_launch.py use_sim_time:=true map:=%q' "$(realpath "$here/../../warehouse/map.yaml")"
status=0
for scenario in patrol clutter off_the_map; do
  fibril-sim sweep "$here/$scenario.yaml" --ros-config "$here/../amcl.ros.yaml" --launch "$nav2" \
    --duration 120 --until-met --out "$out/$scenario" "$@" || status=1
done
exit "$status"
