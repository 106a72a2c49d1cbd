"""The methods of fits, in groups. Each group asks for one capability of the model."""
