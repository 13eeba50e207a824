"""Networks as functions of one flat parameter vector, and the policies made of them."""
