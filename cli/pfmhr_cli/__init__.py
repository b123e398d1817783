"""The `pfmhr` command."""
