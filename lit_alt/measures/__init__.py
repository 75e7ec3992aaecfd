"""The terms of the bounds, measured on a frozen network. The callback and `analyze` share them."""
