"""What a result says, in sentences and tables. The terminal and the page only lay these out."""
