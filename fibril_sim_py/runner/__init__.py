"""Makes one run from start to end, headless or beside a launched stack."""
