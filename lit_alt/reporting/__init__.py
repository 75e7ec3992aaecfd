"""Views of a run's record: the closing summary, the HTML report and W&B."""
