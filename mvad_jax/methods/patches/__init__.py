"""Photographs, judged patch by patch through a pretrained network."""
