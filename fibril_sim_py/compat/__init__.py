"""What only an old trace needs. No new run imports anything from here."""
