"""Stand-ins for the instrument: a simulated tow, and replays."""
