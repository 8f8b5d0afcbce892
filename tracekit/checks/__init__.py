"""One module for each rule: its keys, what it asks about a run, its verdict, its words and its manual page."""
