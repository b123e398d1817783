"""The `pfmhr` command. Each verb is a thin module that imports its machinery only when it runs."""
