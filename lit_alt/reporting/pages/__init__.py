"""The HTML reports. Each is one file, with no scripts and no links to other files."""
