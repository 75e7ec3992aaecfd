"""Views of the runs' records: summary, tables, HTML report and W&B."""
