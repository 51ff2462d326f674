"""The llama.cpp server of one model: starting it, and sharing it among calls."""
