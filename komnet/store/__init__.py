"""Everything on disk or on the wire: the home, the git log, the outbox and the index."""
