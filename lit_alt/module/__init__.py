"""The LightningModule, and the parts of its training step."""

from lit_alt.module.classifier import Classifier

__all__ = ["Classifier"]
