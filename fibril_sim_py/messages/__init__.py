"""Bridges, CDR, tf and topics, with no node: they feed a publisher and a bag alike."""
