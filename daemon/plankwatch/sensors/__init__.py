"""Frame logs, the vehicle's sensors and the ship's position, from files that grow and from the network."""
