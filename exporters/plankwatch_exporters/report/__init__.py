"""One self-contained page about a tow or a cruise."""
