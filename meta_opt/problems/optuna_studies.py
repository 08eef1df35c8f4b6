"""Creating Optuna studies without Optuna's notice of each."""

from typing import Any

import optuna


def create_quietly(**arguments: Any) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(**arguments)
    optuna.logging.set_verbosity(verbosity)
    return study
