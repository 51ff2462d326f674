"""Programs that run in a child process, where a crash or a kill costs the notebook nothing."""
