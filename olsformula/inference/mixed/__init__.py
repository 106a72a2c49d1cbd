"""Tests and intervals for mixed models."""
