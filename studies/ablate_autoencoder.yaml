# Ablation: the published model's VAE against a plain autoencoder
# yaml-language-server: $schema=study.schema.json
problem: tune
sampler: grid
recipe: published
changes:                     # a short training; without samples and epochs, the full one
  training.samples: 10000
  training.epochs: 5
  training.test_samples: 2000
space:
  - {key: network.variational, choices: [true, false]}
  - {key: training.seed, choices: [0, 1, 2]}
