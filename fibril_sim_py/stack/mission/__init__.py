"""Sends the steps of a manifest's `mission` to the stack, and reports its answers."""
