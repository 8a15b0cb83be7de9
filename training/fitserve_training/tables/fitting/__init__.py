"""From a dataset and its split to a model. Trials make the choices, and the served model repeats them."""
