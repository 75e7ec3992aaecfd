"""From a `Config` to a trained run, and its evaluation. All use of Lightning's internals."""
