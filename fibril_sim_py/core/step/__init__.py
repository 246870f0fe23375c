"""Holds the parts of one step: the mailbox, the episode's devices, and the expectations."""
