"""What a folder of runs shows, as values: its groups, their selection and the findings."""
