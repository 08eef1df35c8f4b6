# Tune the CNN-LSTM-Transformer of a flexible sheet with Optuna's TPE and median pruning
# yaml-language-server: $schema=study.schema.json
problem: tune
seed: 0
recipe: flexible-crosses-published
changes:                     # for every trial: short, so that a trial takes under a minute
  training.epochs: 10

space:                       # any keys of the recipe
  - {key: training.learning_rate, low: 1e-3, high: 5e-2, log: true}
  - {key: training.weight_decay, low: 1e-3, high: 1, log: true}
  - {key: training.batch, choices: [16, 32, 64]}
  - {key: network.hidden, choices: [64, 96, 128]}
  - {key: network.channels, choices: [32, 64]}
  - {key: network.dropout, low: 0, high: 0.2}

validation_samples: 100      # solved once and cached, like the training and test shapes
sampler: tpe
trials: 16
at_once: 2
pruner: median
prune_from_epoch: 4
