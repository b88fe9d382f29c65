"""The daemon: joins find, read, classify, store and publish."""
