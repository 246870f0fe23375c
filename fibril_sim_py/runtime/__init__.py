"""The host thread, its pace, and the runtime that owns it."""
