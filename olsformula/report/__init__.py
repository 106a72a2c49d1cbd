"""R's number formatting, text, HTML and plots. No statistics."""
