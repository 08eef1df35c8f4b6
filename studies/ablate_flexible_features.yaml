# Ablation: the features of the angle in a flexible sheet's CNN-LSTM-Transformer
# yaml-language-server: $schema=study.schema.json
problem: tune
sampler: grid
recipe: flexible-crosses-published
changes:                     # a short training; without it, the full one
  training.epochs: 12
validation_samples: 100
space:
  - key: network.features
    choices:
      none: []
      periodic: [periodic]
      periodic and first: [periodic, first]
      all: [periodic, first, second]
  - {key: training.seed, choices: [0, 1, 2]}
