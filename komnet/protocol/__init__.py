"""Records and the rules that fold them into state. Pure: no I/O and no clock."""
