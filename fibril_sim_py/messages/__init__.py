"""Converts between devices and ROS messages: bridges, CDR, tf and topic names.

Nothing here needs a node, so the same code feeds a publisher and a bag.
"""
