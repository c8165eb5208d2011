"""Formula text to terms, terms to a learnt design, and a design to blocks."""
