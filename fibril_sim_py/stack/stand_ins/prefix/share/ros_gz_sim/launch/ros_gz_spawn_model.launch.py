"""Stands in for the launch file of this name."""

from fibril_sim_stand_ins import GzSpawnModel, RosGzBridge, description_of

generate_launch_description = description_of(GzSpawnModel, RosGzBridge)
