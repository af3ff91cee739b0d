"""What a user can do, one module per subject. Every face calls these, so each rule lives here once."""
