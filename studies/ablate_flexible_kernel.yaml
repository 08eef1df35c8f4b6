# Ablation: the first convolution's kernel in a flexible sheet's CNN-LSTM-Transformer
# yaml-language-server: $schema=study.schema.json
problem: tune
sampler: grid
recipe: flexible-crosses-published
changes:                     # a short training; without it, the full one
  training.epochs: 12
validation_samples: 100
space:
  - {key: network.kernel, choices: [1, 3, 5, 7]}
  - {key: training.seed, choices: [0, 1, 2]}
