"""One module for each format. Those that make files offer `write(document, path)`."""
