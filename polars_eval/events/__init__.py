"""Tables of events and of intervals in time."""
