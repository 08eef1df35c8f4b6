"""Users' own simulators, functions and torch modules, in the place of our models."""
