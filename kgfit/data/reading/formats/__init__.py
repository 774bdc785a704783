"""A module for each format, which turns bytes into a `Table`."""
