"""A study's database: our own tables, and Optuna's beside them."""
