"""Holds the node's publishers, its command subscriptions and its action servers."""
