"""Live plankton classification for the Video Plankton Recorder."""
