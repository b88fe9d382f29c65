"""The factorial experiment of Kloster et al. 2020."""
