"""Detectors measured against known answers, which none of them sees."""
