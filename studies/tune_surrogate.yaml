# Tune a surrogate's hyperparameters with Optuna's TPE and median pruning
# yaml-language-server: $schema=study.schema.json
problem: tune
seed: 0
recipe: default              # a shipped model's name, a model's folder or a recipe file
changes:                     # for every trial: small, so that a trial takes about a minute
  training: {samples: 4000, epochs: 6, test_samples: 1000}
  network.guide: null        # it has no part in the error that is tuned

space:                       # any keys of the recipe
  - {key: training.learning_rate, low: 5e-4, high: 3e-2, log: true}
  - {key: training.weight_decay, low: 1e-3, high: 0.5, log: true}
  - {key: training.batch, choices: [32, 64, 128]}
  - {key: network.hidden, choices: [64, 128, 256]}
  - {key: network.branches, low: 2, high: 12}
  - {key: network.predictor_channels, choices: [[12, 24, 32], [16, 32, 48], [24, 48, 64]]}

objective: mse               # on validation cells; the test cells are solved only at the end
validation_samples: 1000
sampler: tpe
trials: 20
at_once: 2                   # trials that train side by side, one a core
pruner: median
prune_from_epoch: 2
