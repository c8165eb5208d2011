"""Tables, sentences, plots and the documents that hold them."""
