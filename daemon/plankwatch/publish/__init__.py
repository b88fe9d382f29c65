"""Live state over ZeroMQ."""
