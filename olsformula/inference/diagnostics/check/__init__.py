"""The evidence behind `check`: symptoms, and the explanations that refitting bears out."""
