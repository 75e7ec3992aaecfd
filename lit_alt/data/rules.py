"""The rules by which data has been read and split. A new run takes the current one.

A stored run keeps the rule that it was trained under, so that it finds the same images again.
"""

FIRST_RULE = 1  # Copies could land on both sides of a split, and CIFAR-10 kept its files' order.
CURRENT_RULE = 2
