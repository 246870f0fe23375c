"""Stands in for the launch file of this name."""

from fibril_sim_stand_ins import GzSim, description_of

generate_launch_description = description_of(GzSim)
