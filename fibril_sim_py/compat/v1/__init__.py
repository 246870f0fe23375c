"""Keeps the first release's behaviour, faults included, for the traces that it recorded.

Nothing here may change by a bit, and its messages count too, since version 1 digests cover text. It
resembles today's code, and shares none that may be retuned. Checks of the config and notes to the
user are left out, because a recorded run has passed them.
"""
