"""The sandbox's only way out: it holds the key, forwards model calls, meters them and writes them down."""
