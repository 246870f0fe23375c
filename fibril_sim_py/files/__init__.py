"""Reads and writes files: text, YAML and XML, and outputs that appear whole or not at all."""
