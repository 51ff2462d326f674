"""The magics, and what they show. IPython and ipywidgets are imported here and nowhere else."""
