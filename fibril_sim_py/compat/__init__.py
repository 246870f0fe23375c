"""Holds the code that only old traces need. No new run imports anything from here."""
