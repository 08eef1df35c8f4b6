"""Surrogates: architectures, the training loop and saved models."""
