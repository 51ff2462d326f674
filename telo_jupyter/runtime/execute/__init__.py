"""Running a checked program: its instances, and the bridge to the background loop."""
